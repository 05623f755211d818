#include "weft/autograd/anomaly.h"

#include <algorithm>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"

namespace weft {
namespace {

using kernels::Builder;
using kernels::Expr;

thread_local constinit int detectors = 0, pauses = 0;

// Inputs: a tensor and any earlier answer. With attributes, the addresses of an op's name and of a message, it is a
// Fault for the tensor to have a NaN unless the earlier answer was yes.
class NanSearch final : public kernels::ProgramPrimitive {
 public:
  using ProgramPrimitive::ProgramPrimitive;

  std::vector<kernels::Program> programs(const Signature& signature) const override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto text = [&](size_t number) { return reinterpret_cast<const char*>(signature.attributes[number]); };
    const bool is_check = !signature.attributes.empty();
    Builder b(is_check ? text(0) : name(), signature);
    b.iterate(b.input(0).sizes(), all_dims(b.input(0).sizes().size()));
    const Expr count = sum(cast(isnan(b.load(0)), kInt64)), earlier = b.input(1).defined ? b.load(1) : Expr(0);
    b.store(0, is_check ? require(count, (count == 0) | (count * 0 + earlier > 0), 0, text(1)) : count + earlier);
    return {b.finish()};
  }
};

constexpr NanSearch kSearch("find_nan");

bool may_hold_nan(const Tensor& tensor, Device device) {
  return tensor.defined() && is_inexact(tensor.dtype()) && tensor.numel() > 0 && tensor.device() == device;
}

// Undefined if none can hold one.
template <class Tensors>
Tensor count_nans(const Tensors& tensors, Device device) {
  Tensor count;
  for (const Tensor& tensor : tensors) {
    if (!may_hold_nan(tensor, device)) continue;
    const Tensor total = allocate(kSearch.name(), {}, kInt64, device);
    submit({kSearch, {tensor, count}, {total}});
    count = total;
  }
  return count;
}

template <class Tensors>
void check(const char* op, const char* message, const Tensors& made, const Tensor& nans_before, Device device) {
  for (const Tensor& tensor : made) {
    if (!may_hold_nan(tensor, device)) continue;
    const Tensor unused = allocate(op, {}, kInt64, device);
    submit({kSearch,
            {tensor, nans_before},
            {unused},
            {reinterpret_cast<intptr_t>(op), reinterpret_cast<intptr_t>(message)}});
  }
}

}  // namespace

DetectAnomaly::DetectAnomaly() { ++detectors; }

DetectAnomaly::~DetectAnomaly() { --detectors; }

void DetectAnomaly::pass_on(const Instruction& instruction) {
  const Device device = device_of(instruction);
  const auto is_elsewhere = [&](const Tensor& input) { return input.defined() && input.device() != device; };
  const auto is_nan = [](const Scalar& scalar) {
    return scalar.to<std::complex<double>>() != scalar.to<std::complex<double>>();
  };  // NOLINT(misc-redundant-expression)
  if (pauses > 0 || std::ranges::any_of(instruction.inputs, is_elsewhere) ||
      std::ranges::any_of(instruction.scalars, is_nan))
    return submit(instruction);
  const autograd::AnomalyPause only_once;  // In case there are two detectors.
  const Tensor before = count_nans(instruction.inputs, device);
  submit(instruction);
  check(instruction.primitive.name(), "made {} NaN from values that had none", instruction.outputs, before, device);
}

namespace autograd {

AnomalyPause::AnomalyPause() : is_active_(detectors > 0) { ++pauses; }

AnomalyPause::~AnomalyPause() { --pauses; }

void check_gradients_for_nan(const char* op, List<Tensor> given, List<Tensor> made) {
  const Device device = std::ranges::find_if(given, &Tensor::defined)->device();
  check(op, "its backward pass made {} NaN from a gradient that had none", made, count_nans(given, device), device);
}

}  // namespace autograd
}  // namespace weft
