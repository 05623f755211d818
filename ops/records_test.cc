#include "weft/ops/records/records.h"

namespace weft::testing {
namespace {

const bool kRegistered = register_op_tests("Pointwise", pointwise_records()) &&
                         register_op_tests("Reduce", reduce_records()) && register_op_tests("Shape", shape_records()) &&
                         register_op_tests("Indexing", indexing_records()) &&
                         register_op_tests("Matmul", matmul_records());

}  // namespace
}  // namespace weft::testing
