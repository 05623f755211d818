#include "weft/optim/gradients.h"

#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/optim/overlap.h"

namespace weft::optim {
namespace {

using kernels::Builder;
using kernels::Expr;

// A whole tensor's sum would need a kernel for its size, and often a launch of its own. Rows of one length, and
// the elements left over, need the same few kernels whatever the sizes.
constexpr int64_t kRowLength = 1024;

// One result for each row of a matrix, or for each element of a vector. No float32 square overflows float64.
void sum_squares(Builder& b) {
  const bool has_rows = b.input(0).sizes().size() == 2;
  b.iterate(b.input(0).sizes(), has_rows ? 0b10 : 0);
  const Expr squares = square(cast(b.load(0), kFloat64));
  has_rows ? b.store_kept(0, sum(squares)) : b.store(0, squares);
}

void multiply_element(Builder& b) {
  b.iterate(b.input(0).sizes());
  const Expr grad = b.load(0);
  b.store(0, grad * b.load(1));
}

constexpr kernels::Formula kSumSquares("sum_squares", sum_squares, {.inputs = 1, .outputs = 1});
constexpr kernels::Formula kMultiply("scale_gradients", multiply_element, {.inputs = 2, .outputs = 1});

std::vector<TensorRef> references(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace

Gradients::Gradients(const char* op, List<Tensor> parameters) : op_(op) {
  for (const Tensor& parameter : parameters) {
    check_defined(op, parameter);
    const Tensor& grad = parameter.impl().grad;
    if (!grad.defined()) continue;
    grads_.push_back(grad);
    check_floating(op, grad);
    check_same_device(op, grads_[0], grad);
  }
  for_each_overlap(references(grads_),
                   [&](size_t, size_t) { fail(op, "a parameter is listed twice, or two gradients share elements"); });
}

Tensor Gradients::partial_squares() const {
  std::vector<Tensor> pieces, matrices;
  int64_t result_count = 0;
  for (const Tensor& grad : grads_) {
    const Tensor dense = grad.layout().is_dense() ? grad : kernels::packed(grad);
    const int64_t count = dense.numel(), start = dense.layout().offset;
    // A single row would get a kernel of its own.
    const int64_t rows = count < 2 * kRowLength ? 0 : count / kRowLength, rest = count - rows * kRowLength;
    if (rows > 0) matrices.push_back(alias(dense, {{rows, kRowLength}, {kRowLength, 1}, start}));
    if (rest > 0) pieces.push_back(alias(dense, {{rest}, {1}, start + count - rest}));
    result_count += rows + rest;
  }
  // The vectors come first, where their results are most often aligned alike.
  pieces.append_range(matrices);
  Tensor results = allocate(op_, {result_count}, kFloat64, grads_[0].device());
  std::vector<Tensor> places;
  int64_t next = 0;
  for (const Tensor& piece : pieces) {
    places.push_back(alias(results, {{piece.size(0)}, {1}, next}));
    next += piece.size(0);
  }
  if (!pieces.empty()) submit({kSumSquares, references(pieces), references(places)});
  return results;
}

void Gradients::multiply(const Tensor& factor) const {
  std::vector<TensorRef> inputs;
  for (const Tensor& grad : grads_) inputs.insert(inputs.end(), {grad, factor});
  if (!grads_.empty()) submit({kMultiply, inputs, references(grads_)});
}

}  // namespace weft::optim
