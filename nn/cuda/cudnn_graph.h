#pragma once

#include "weft/nn/cuda/cudnn.h"

namespace weft::nn::cuda {

// Writes a graph of several 4-d operations, for cuDNN to match against its fused engines. All compute in float32.
class Graph {
 public:
  struct Value {
    Shape sizes, strides;
    Descriptor descriptor;
  };

  explicit Graph(const Signature& signature) : signature_(signature) {}

  // By position among the instruction's inputs and then outputs.
  bool has(size_t position) const { return spec(position).defined; }
  Value operand(size_t position, bool transposed = false) const;
  Value constant(double value);
  // Never stored.
  Value temporary(const Shape& sizes, DType dtype = kFloat32);

  // Each writes `out`, or else a float32 temporary, and returns it.
  using Out = std::optional<Value>;
  Value matmul(const Value& a, const Value& b, const Out& out = {});
  Value apply(cudnnPointwiseMode_t mode, List<Value> args, const Out& out = {});
  Value reduce(cudnnReduceTensorOp_t mode, const Value& x, const Value& out);
  Value bernoulli(double probability, const Value& seed, const Value& offset, const Value& out);
  // These give temporaries: x's last two dimensions swapped; the coordinate along one; a bool.
  Value transpose(const Value& x, DType dtype);
  Value index(const Value& model, int64_t dim);
  Value test(cudnnPointwiseMode_t mode, const Value& a, const Value& b);
  // Tells the latest product how many of its rows, columns and terms are real in each batch.
  void limit_product(const Out& rows, const Out& columns, const Out& terms);

  std::unique_ptr<Executable> prepare(const char* op);

 private:
  const OperandSpec& spec(size_t position) const;
  Value temporary(const Shape& sizes, const Shape& strides, DType dtype);
  Value pointwise(cudnnPointwiseMode_t mode, List<Value> args, const Value& out, DType precision, int64_t dim = -1);

  const Signature& signature_;
  OperationGraph graph_;
  int64_t temporaries_ = 0;
};

}  // namespace weft::nn::cuda
