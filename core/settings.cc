#include "weft/core/settings.h"

#include <atomic>

namespace weft {
namespace {

constinit std::atomic<bool> tf32, deterministic, vendor_kernels;

}  // namespace

void set_tf32(bool allowed) { tf32 = allowed; }
void set_deterministic(bool required) { deterministic = required; }
void set_vendor_kernels(bool preferred) { vendor_kernels = preferred; }

Settings settings() { return {tf32, deterministic, vendor_kernels}; }

}  // namespace weft
