#include "weft/ops/autocast.h"

#include "weft/autograd/modes.h"
#include "weft/core/tensor_factory.h"

namespace weft {

DType autocast_type(const Tensor& x) {
  return is_half(x.dtype()) || x.dtype() == kFloat32 ? Autocast::dtype().value_or(x.dtype()) : x.dtype();
}

Tensor autocast(const char* op, const Tensor& x) {
  check_defined(op, x);
  return x.to(autocast_type(x));
}

}  // namespace weft
