#pragma once

#include "weft/tests/op_record.h"

namespace weft::testing {

// Convolution and pooling.
std::vector<OpRecord> window_records();
std::vector<OpRecord> norm_records();
// Activations and losses.
std::vector<OpRecord> loss_records();

}  // namespace weft::testing
