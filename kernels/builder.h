#pragma once

#include "weft/core/primitive.h"
#include "weft/kernels/expr_math.h"

namespace weft::kernels {

// Writes the Program for one signature: it connects Exprs to the instruction's operands. Loads give the compute
// type of the operand's dtype, and stores convert back.
class Builder {
 public:
  // Operand numbers count from `first_input` and `first_output`.
  Builder(const char* name, const Signature& signature, int first_input = 0, int first_output = 0);

  // The instruction's operands and attributes.
  const OperandSpec& input(int number) const { return signature_.inputs[first_input_ + number]; }
  const OperandSpec& output(int number) const { return signature_.outputs[first_output_ + number]; }
  int input_count() const { return static_cast<int>(signature_.inputs.size()); }
  int64_t attribute(int number) const { return signature_.attributes[number]; }

  // Sets the iteration space, and the DimMask of the dimensions that reductions combine. Call it first.
  void iterate(const Shape& sizes, int64_t reduced = 0);
  const Shape& sizes() const { return program_.sizes; }
  // The number of values that each reduction combines.
  int64_t reduced_count() const { return weft::reduced_count(program_.sizes, program_.reduced); }

  // An input that broadcasts to the iteration space.
  Expr load(int number);
  // An input with one value for each result of a reduction: its reduced dimensions have size 1 or are absent.
  Expr load_kept(int number);
  // The element at offset + the sum of coordinates times strides.
  Expr load(int number, const Shape& strides, int64_t offset = 0);
  // Like load(), but the value is unspecified where it is not `needed`, and a GPU then saves the read.
  Expr load_where(int number, const Expr& needed);
  // The element at `strides` plus position * granule, or 0 where the position is negative.
  Expr gather(int number, const Shape& strides, const Expr& position, int64_t granule);

  // The coordinate along one dimension.
  Expr index(int dim);
  // The row-major position among the masked dimensions.
  Expr flat_index(DimMask dims);
  // offset + the sum of coordinates times strides.
  Expr index(const Shape& strides, int64_t offset = 0);
  // One of the instruction's scalars.
  Expr scalar(int number, DType dtype);
  // A value that depends on the signature. Unlike a plain number, it does not make a kernel of its own.
  Expr constant(const Scalar& value, DType dtype);
  // Whether this device has met a bad index that the host has not yet been told of.
  Expr faulted();

  // The counterparts of the loads. Outputs that were left out are skipped.
  void store(int number, const Expr& value);
  void store_kept(int number, const Expr& value);
  void store(int number, const Shape& strides, const Expr& value);
  // The counterpart of gather(). Negative positions are skipped.
  void scatter(int number, const Shape& strides, const Expr& position, int64_t granule, const Expr& value, bool add);

  // What has been written, without the nodes that no store needs.
  Program finish() const { return without_dead_code(program_); }

 private:
  int input_access(int number, const Shape& strides, int64_t offset = 0, int64_t granule = 0);
  int output_access(int number, const Shape& strides, int64_t granule = 0);
  Shape kept_strides(const OperandSpec& operand) const;

  const Signature& signature_;
  int first_input_, first_output_;
  Program program_;
};

}  // namespace weft::kernels
