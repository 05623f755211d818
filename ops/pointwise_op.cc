#include "weft/ops/pointwise_op.h"

#include <utility>

#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft {
namespace {

using autograd::Saved;
using kernels::compute_type;
using kernels::domain_of;

// The fields of GradientPoint, in the order of an instruction's inputs. The result's two are absent from a forward one.
enum Field : uint8_t { kX, kY, kZ, kOut, kGrad, kFieldCount };
constexpr int kTraced = 1 << kFieldCount, kIsIdentity = kTraced << 1;
constexpr int64_t kForward = -1;

template <class T>
GradientPoint<T> point_of(const std::array<T, kFieldCount>& fields) {
  return {fields[kGrad], fields[kOut], fields[kX], fields[kY], fields[kZ]};
}

// A weaker operand changes the type only if it is of a higher kind.
std::optional<DType> combine(std::optional<DType> strong, std::optional<DType> weak) {
  if (!strong || !weak) return strong ? strong : weak;
  if (domain_of(*weak) <= domain_of(*strong)) return strong;
  return is_floating(*strong) ? promote_types(*strong, kComplex64) : *weak;
}

// A result is laid out like the first tensor that has its shape, so that channels-last stays channels-last.
Tensor allocate_result(const char* op, List<TensorRef> models, const Shape& sizes, DType dtype, Device device) {
  for (const Tensor& model : models) {
    if (!model.defined() || model.sizes() != sizes) continue;
    if (model.is_contiguous()) break;
    if (!model.layout().repeats_elements()) return allocate_like(model, dtype);
  }
  return allocate(op, sizes, dtype, device);
}

const Tensor& no_tensor() {
  static constinit const Tensor kUndefined;
  return kUndefined;
}

}  // namespace

DType result_type(List<Operand> args) {
  std::optional<DType> dimensioned, zero_dim, number;
  for (const Operand& arg : args) {
    std::optional<DType>& rank = !arg.is_tensor() ? number : arg.tensor().dim() > 0 ? dimensioned : zero_dim;
    DType dtype = arg.is_tensor() ? arg.tensor().dtype() : arg.scalar().dtype();
    if (!arg.is_tensor() && is_inexact(dtype)) dtype = is_complex(dtype) ? kComplex64 : kFloat32;
    rank = promote_types(rank.value_or(dtype), dtype);
  }
  return combine(dimensioned, combine(zero_dim, number)).value_or(kFloat32);
}

// Checked arguments. Each is a tensor, or else a scalar.
struct PointwiseOp::Call {
  std::array<TensorRef, kMostArgs> tensors = {no_tensor(), no_tensor(), no_tensor()};
  std::array<Scalar, kMostArgs> scalars;
  size_t count = 0;
  // The first tensor, and the broadcast shape if it is not that tensor's.
  const Tensor* first = nullptr;
  std::optional<Shape> broadcast;
  DType common = kFloat32, result = kFloat32;

  List<TensorRef> inputs() const { return {tensors.data(), count}; }
  const Shape& sizes() const { return broadcast ? *broadcast : first->sizes(); }
};

class PointwiseOp::Node final : public autograd::Node {
 public:
  Node(const PointwiseOp& op, const Call& call, const Tensor& out)
      : autograd::Node(op.name(), {out}, call.inputs()), op_(op), scalars_(call.scalars), common_(call.common) {
    for (size_t arg = 0; arg < call.count; ++arg) used_ |= inputs()[arg] ? op.fields_used_by(static_cast<int>(arg)) : 0;
    for (size_t arg = 0; arg < call.count; ++arg)
      saved_[arg] = Saved(call.tensors[arg], has_dim(used_, static_cast<int>(arg)));
    if (has_dim(used_, kOut)) saved_[kOut] = Saved::output(out);
  }

  void apply(autograd::Backward& backward) override {
    if (is_released_) autograd::throw_released(name());
    std::array<Tensor, kFieldCount> fields;
    for (size_t field = 0; field < saved_.size(); ++field) fields[field] = *saved_[field];
    fields[kGrad] = backward.grad();
    for (int arg = 0; arg < std::ssize(inputs()); ++arg) {
      if (!backward.needs(arg) || op_.gradients_[arg].fused == nullptr) continue;
      if ((op_.fields_used_by(arg) & kIsIdentity) != 0) {
        backward.give(arg, backward.grad());
      } else {
        backward.give(arg, is_grad_enabled() ? composed(arg, fields) : fused(arg, fields));
      }
    }
  }

  void release() override {
    for (Saved& saved : saved_) is_released_ |= std::exchange(saved, {}).holds_tensor();
  }

 private:
  Tensor fused(int arg, const std::array<Tensor, kFieldCount>& fields) const {
    const GradientEdge& edge = inputs()[arg];
    const Output& input = edge.node()->output(edge.output());
    // A gradient that has yet to be summed stays in the wider type.
    const DType dtype = input.sizes == output(0).sizes ? input.dtype : common_;
    const std::array<TensorRef, kFieldCount> all = {fields[0], fields[1], fields[2], fields[3], fields[4]};
    Tensor grad = allocate_result(name(), all, output(0).sizes, dtype, input.device);
    submit({op_, all, {grad}, {static_cast<int64_t>(common_), arg}, scalars_});
    return grad;
  }

  Tensor composed(int arg, std::array<Tensor, kFieldCount> fields) const {
    for (int field = 0; field < kFieldCount; ++field) {
      Tensor& value = fields[field];
      if (!has_dim(op_.fields_used_by(arg), field) || (op_.typing_.has_mask && field == kZ)) continue;
      value =
          value.defined() ? value.to(common_) : full({}, scalars_[field], {compute_type(common_), output(0).device});
    }
    return op_.gradients_[arg].composed(point_of(fields));
  }

  const PointwiseOp& op_;
  std::array<Saved, kOut + 1> saved_;
  std::array<Scalar, kMostArgs> scalars_;
  DType common_;
  DimMask used_ = 0;
  bool is_released_ = false;
};

PointwiseOp::Call PointwiseOp::resolve(List<Operand> args) const {
  if (args.size() != arity_) fail(name(), "takes ", arity_, " arguments, but got ", args.size());
  Call call;
  for (const Operand& arg : args) {
    const size_t position = call.count++;
    if (!arg.is_tensor()) {
      call.scalars[position] = arg.scalar();
      continue;
    }
    const Tensor& tensor = call.tensors[position] = arg.tensor();
    check_defined(name(), tensor);
    if (call.first == nullptr) {
      call.first = &tensor;
      continue;
    }
    if (tensor.device() != call.first->device()) check_same_device(name(), *call.first, tensor);
    if (tensor.sizes() != call.sizes()) call.broadcast = broadcast_shapes(name(), call.sizes(), tensor.sizes());
  }
  if (call.first == nullptr) fail(name(), "needs at least one tensor");
  if (typing_.has_mask && args.back().tensor().dtype() != kBool) {
    fail(name(), "the condition must be bool, but is ", args.back().tensor().dtype());
  }

  call.common = result_type(args.first(args.size() - (typing_.has_mask ? 1 : 0)));
  if ((typing_.domain & domain_of(call.common)) == 0) fail(name(), "is not defined for ", call.common);
  if (!is_inexact(call.common)) {
    if (typing_.to_float) call.common = kFloat32;
    for (const Scalar& scalar : call.scalars) {
      if (typing_.result == Typing::kTruth && !scalar.fits(call.common)) call.common = kInt64;
      if (!scalar.fits(typing_.selects ? call.common : compute_type(call.common)))
        fail(name(), scalar, " does not fit in ", call.common);
    }
  }
  call.result = typing_.result == Typing::kTruth  ? kBool
                : typing_.result == Typing::kReal ? real_type(call.common)
                                                  : call.common;
  return call;
}

void PointwiseOp::run(const Call& call, const Tensor& out) const {
  submit({*this, call.inputs(), {out}, {static_cast<int64_t>(call.common), kForward}, call.scalars});
}

Tensor PointwiseOp::operator()(List<Operand> args) const {
  const Call call = resolve(args);
  Tensor out = allocate_result(name(), call.inputs(), call.sizes(), call.result, call.first->device());
  run(call, out);
  if (is_inexact(call.result) && autograd::tracks(call.inputs()))
    autograd::attach(std::make_shared<Node>(*this, call, out), {out});
  return out;
}

const Tensor& PointwiseOp::in_place(const Tensor& target, List<Operand> args) const {
  const Call call = resolve(args);
  if (call.sizes() != target.sizes())
    fail(name(), "a result of shape ", call.sizes(), " cannot be written to shape ", target.sizes());
  if (domain_of(call.result) > domain_of(target.dtype()))
    fail(name(), "a ", call.result, " result cannot be written to ", target.dtype());
  if (!autograd::check_write(name(), target, call.inputs())) {
    run(call, target);
    return target;
  }
  // The gradients need the arguments as they were before the write.
  DimMask used = 0;
  for (int arg = 0; arg < std::ssize(args); ++arg) used |= fields_used_by(arg);
  std::array<Tensor, kMostArgs> before;
  std::vector<Operand> kept(args.begin(), args.end());
  for (int arg = 0; arg < std::ssize(args); ++arg) {
    if (has_dim(used, arg) && args[arg].is_tensor() && shares_storage(args[arg].tensor(), target)) {
      kept[arg] = before[arg] = args[arg].tensor().clone();
    }
  }
  const Tensor result = (*this)(kept);
  kernels::copy(target, result);
  autograd::record_write(name(), target, result);
  return target;
}

int PointwiseOp::fields_used_by(int arg) const {
  if (const int known = fields_used_[arg].load(std::memory_order_relaxed); known != 0) return known;
  if (gradients_[arg].fused == nullptr) return 0;
  kernels::Program program;
  const DType widest = (typing_.domain & kernels::kComplexes) != 0 ? kComplex64 : kFloat32;
  std::array<Expr, kFieldCount> fields;
  for (int field = 0; field < kFieldCount; ++field) {
    fields[field] =
        append(program,
               {.op = kernels::Op::kScalar, .dtype = typing_.has_mask && field == kZ ? kBool : widest, .value = field});
  }
  const int result = gradients_[arg].fused(point_of(fields)).node();
  append(program, {kernels::Op::kStore, widest, {result, kernels::Node::kNone, kernels::Node::kNone}});
  int used = kTraced | (result == fields[kGrad].node() ? kIsIdentity : 0);
  for (const kernels::Node& node : without_dead_code(program).nodes)
    used |= node.op == kernels::Op::kScalar ? 1 << node.value.to<int>() : 0;
  return fields_used_[arg] = used;
}

std::vector<kernels::Program> PointwiseOp::programs(const Signature& signature) const {
  kernels::Builder b(name(), signature);
  b.iterate(b.output(0).sizes());
  const auto common = static_cast<DType>(b.attribute(0));
  // Arithmetic keeps a scalar's precision, but a half tensor must compare equal to the number it was made from.
  const DType argument_type = typing_.result == Typing::kTruth ? common : compute_type(common);
  std::array<Expr, kFieldCount> fields;
  for (int field = 0; field < b.input_count(); ++field) {
    const Expr value = b.input(field).defined ? b.load(field) : b.scalar(std::min<int>(field, kZ), common);
    fields[field] = typing_.has_mask && field == kZ ? value : cast(value, argument_type);
  }
  b.store(0, (b.attribute(1) == kForward ? forward_ : gradients_[b.attribute(1)].fused)(point_of(fields)));
  return {b.finish()};
}

}  // namespace weft
