#include "weft/linalg/records/records.h"

namespace weft::testing {
namespace {

const bool kRegistered = register_op_tests("Linalg", linalg_records());

}  // namespace
}  // namespace weft::testing
