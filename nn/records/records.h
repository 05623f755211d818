#pragma once

#include "weft/tests/op_record.h"

namespace weft::testing {

// Convolution and pooling.
std::vector<OpRecord> window_records();
std::vector<OpRecord> norm_records();
// Padding, resizing, embedding and attention.
std::vector<OpRecord> mixing_records();
std::vector<OpRecord> activation_records();
std::vector<OpRecord> loss_records();

}  // namespace weft::testing
