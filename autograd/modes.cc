#include "weft/autograd/modes.h"

#include <utility>

#include "weft/core/error.h"

namespace weft {
namespace {

thread_local constinit bool grad_enabled = true;
thread_local constinit std::optional<DType> autocast_dtype;

}  // namespace

bool is_grad_enabled() { return grad_enabled; }

GradMode::GradMode(bool enabled) : previous_(std::exchange(grad_enabled, enabled)) {}

GradMode::~GradMode() { grad_enabled = previous_; }

Autocast::Autocast(std::optional<DType> dtype) : previous_(autocast_dtype) {
  if (dtype && !is_half(*dtype)) fail("Autocast", "expected bfloat16 or float16, but got ", *dtype);
  autocast_dtype = dtype;
}

Autocast::~Autocast() { autocast_dtype = previous_; }

std::optional<DType> Autocast::dtype() { return autocast_dtype; }

}  // namespace weft
