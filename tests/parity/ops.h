#pragma once

#include "weft/tests/parity/arguments.h"

namespace weft::testing {

// Calls the Weft function for one of PyTorch's ops. An op that it does not know is an error.
Tensors call_op(const std::string& op, const Arguments& arguments);

}  // namespace weft::testing
