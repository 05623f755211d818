#include "weft/core/fault.h"

#include <format>

#include "weft/core/error.h"

namespace weft {

void throw_fault(const Fault& fault) {
  throw Error(fault.op, std::vformat(fault.message, std::make_format_args(fault.value, fault.limit)));
}

}  // namespace weft
