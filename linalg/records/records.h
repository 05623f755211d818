#pragma once

#include "weft/tests/op_record.h"

namespace weft::testing {

std::vector<OpRecord> linalg_records();

}  // namespace weft::testing
