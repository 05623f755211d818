#include "weft/core/settings.h"

#include <atomic>

#include "weft/core/instruction.h"

namespace weft {
namespace {

constinit std::atomic<Settings> current;

void set(bool Settings::* flag, bool value) {
  flush();  // Recorded work keeps the settings that it was asked for under.
  Settings before = current, after;
  do {
    after = before;
    after.*flag = value;
  } while (!current.compare_exchange_weak(before, after));
}

}  // namespace

void set_tf32(bool allowed) { set(&Settings::tf32, allowed); }
void set_deterministic(bool required) { set(&Settings::deterministic, required); }
void set_vendor_kernels(bool preferred) { set(&Settings::vendor_kernels, preferred); }

Settings settings() { return current; }

}  // namespace weft
