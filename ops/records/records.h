#pragma once

#include "weft/tests/op_record.h"

namespace weft::testing {

std::vector<OpRecord> pointwise_records();
std::vector<OpRecord> reduce_records();
std::vector<OpRecord> shape_records();
std::vector<OpRecord> indexing_records();
std::vector<OpRecord> matmul_records();

}  // namespace weft::testing
