#include "weft/nn/records/records.h"

namespace weft::testing {
namespace {

const bool kRegistered = register_op_tests("Window", window_records()) && register_op_tests("Norm", norm_records()) &&
                         register_op_tests("Mixing", mixing_records()) &&
                         register_op_tests("Activation", activation_records()) &&
                         register_op_tests("Loss", loss_records());

}  // namespace
}  // namespace weft::testing
