#pragma once

#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"

namespace weft {

// The checked arguments of a reduction, which its gradient needs too.
class Reduction {
 public:
  Reduction(const char* op, const Tensor& x, const Dims& dims, bool keepdim) : op_(op), keepdim_(keepdim) {
    check_defined(op, x);
    sizes_ = x.sizes();
    mask_ = dims.mask(op, x.dim());
  }

  // Submits a formula that starts with first_input().
  Tensor run(const kernels::Formula& formula, const Tensor& x, DType dtype, List<Scalar> scalars = {}) const {
    Tensor out = allocate(op_, reduced_sizes(sizes_, mask_, keepdim_), dtype, x.device());
    submit({formula, {x}, {out}, {mask_}, scalars});
    return out;
  }

  // Sets the iteration space from the first input and the first attribute, and loads that input.
  static kernels::Expr first_input(kernels::Builder& b) {
    b.iterate(b.input(0).sizes(), b.attribute(0));
    return b.load(0);
  }

  DimMask mask() const { return mask_; }
  int64_t count() const { return reduced_count(sizes_, mask_); }
  void check_not_empty() const {
    if (count() == 0) fail(op_, "has no value for an empty dimension, in shape ", sizes_);
  }

  Dims dims() const {
    Shape list;
    for (int dim = 0; dim < sizes_.size(); ++dim) {
      if (has_dim(mask_, dim)) list.push_back(dim);
    }
    return list;
  }
  // A result or its gradient, with the reduced dimensions at size 1, or at their full size.
  Tensor kept(const Tensor& result) const {
    return keepdim_ ? result : result.reshape(reduced_sizes(sizes_, mask_, true));
  }
  Tensor spread(const Tensor& result) const { return kept(result).expand(sizes_); }

 private:
  const char* op_;
  Shape sizes_;
  DimMask mask_;
  bool keepdim_;
};

}  // namespace weft
