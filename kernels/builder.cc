#include "weft/kernels/builder.h"

#include <algorithm>
#include <utility>

namespace weft::kernels {

Builder::Builder(const char* name, const Signature& signature, int first_input, int first_output)
    : signature_(signature), first_input_(first_input), first_output_(first_output), program_{.name = name} {}

void Builder::iterate(const Shape& sizes, int64_t reduced) {
  program_.sizes = sizes;
  program_.reduced = static_cast<DimMask>(reduced);
}

Expr Builder::load(int number) { return load(number, input(number).layout.broadcast_strides(sizes().size())); }

Expr Builder::load_kept(int number) { return load(number, kept_strides(input(number))); }

Expr Builder::load(int number, const Shape& strides, int64_t offset) {
  const DType dtype = input(number).dtype;
  const int access = input_access(number, strides, offset);
  return cast(append(program_, {.op = Op::kLoad, .dtype = dtype, .access = access}), dtype);
}

Expr Builder::load_where(int number, const Expr& needed) {
  const DType dtype = input(number).dtype;
  const int access = input_access(number, input(number).layout.broadcast_strides(sizes().size()));
  return cast(append(program_, {Op::kLoad, dtype, {needed.node(), Node::kNone, Node::kNone}, access}), dtype);
}

Expr Builder::gather(int number, const Shape& strides, const Expr& position, int64_t granule) {
  const DType dtype = input(number).dtype;
  const int at = cast(position, kInt64).node();
  const int access = input_access(number, strides, 0, granule);
  return cast(append(program_, {Op::kGather, dtype, {at, Node::kNone, Node::kNone}, access}), dtype);
}

Expr Builder::index(int dim) { return flat_index(1U << dim); }

Expr Builder::flat_index(DimMask dims) {
  Shape strides = contiguous_strides(reduced_sizes(sizes(), ~dims, true));
  for (int dim = 0; dim < strides.size(); ++dim) strides[dim] *= has_dim(dims, dim) ? 1 : 0;
  return index(strides);
}

Expr Builder::index(const Shape& strides, int64_t offset) {
  int64_t reach = std::abs(offset);
  for (int dim = 0; dim < strides.size(); ++dim) reach += std::abs(strides[dim]) * sizes()[dim];
  const DType dtype = std::in_range<int32_t>(reach) ? kInt32 : kInt64;
  const int access = add_access(program_, {.dtype = dtype, .strides = strides, .offset = offset});
  return append(program_, {.op = Op::kIndex, .dtype = dtype, .access = access});
}

Expr Builder::scalar(int number, DType dtype) {
  return append(program_, {.op = Op::kScalar, .dtype = compute_type(dtype), .value = number});
}

Expr Builder::constant(const Scalar& value, DType dtype) {
  return append(program_, {.op = Op::kConstant, .dtype = compute_type(dtype), .value = value});
}

Expr Builder::faulted() {
  // The CPU throws at once.
  return signature_.device.is_cpu() ? materialize(program_, false, kBool) : append(program_, {Op::kFaulted, kBool});
}

void Builder::store(int number, const Expr& value) {
  if (output(number).defined) store(number, output(number).layout.broadcast_strides(sizes().size()), value);
}

void Builder::store_kept(int number, const Expr& value) {
  if (output(number).defined) store(number, kept_strides(output(number)), value);
}

void Builder::store(int number, const Shape& strides, const Expr& value) {
  const DType dtype = output(number).dtype;
  const int stored = materialize(program_, value, dtype).node();
  append(program_, {Op::kStore, dtype, {stored, Node::kNone, Node::kNone}, output_access(number, strides)});
}

void Builder::scatter(int number, const Shape& strides, const Expr& position, int64_t granule, const Expr& value,
                      bool add) {
  const DType dtype = output(number).dtype;
  const std::array args = {materialize(program_, value, dtype).node(), cast(position, kInt64).node(), Node::kNone};
  append(program_, {add ? Op::kScatterAdd : Op::kScatter, dtype, args, output_access(number, strides, granule)});
}

int Builder::input_access(int number, const Shape& strides, int64_t offset, int64_t granule) {
  const OperandSpec& operand = input(number);
  Access access{first_input_ + number, operand.dtype, operand.alignment, strides, offset, granule};
  // An empty input must not look constant along its empty dimension, or it would be read before the sweep.
  for (int dim = 0; dim < strides.size(); ++dim) {
    if (sizes()[dim] == 0 && operand.sizes().product() == 0) access.strides[dim] = 1;
  }
  return add_access(program_, access);
}

int Builder::output_access(int number, const Shape& strides, int64_t granule) {
  const OperandSpec& operand = output(number);
  return add_access(program_,
                    {input_count() + first_output_ + number, operand.dtype, operand.alignment, strides, 0, granule});
}

Shape Builder::kept_strides(const OperandSpec& operand) const {
  if (operand.sizes().size() == sizes().size()) return operand.strides();
  Shape strides;
  for (int dim = 0, next = 0; dim < sizes().size(); ++dim) {
    strides.push_back(has_dim(program_.reduced, dim) ? 0 : operand.strides()[next++]);
  }
  return strides;
}

}  // namespace weft::kernels
