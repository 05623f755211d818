#pragma once

// Reductions. `dims` is one dimension, several in braces, or by default all. With `keepdim`, they stay with size 1.

#include <optional>

#include "weft/core/tensor.h"

namespace weft {

// Bools and integers give int64.
Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor prod(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
// Of floating or complex tensors. The mean of nothing is NaN.
Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

// NaN if any element is. Ties share the gradient. Reducing nothing is an error.
Tensor amax(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor amin(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
// The first such position, or the first NaN. Without `dim`, it is a position in the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int64_t> dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& x, std::optional<int64_t> dim = {}, bool keepdim = false);

// Whether any, or every, element is not zero, as bool.
Tensor any(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

// The default is the unbiased estimate; a correction of 0 gives the population's variance.
struct VarianceOptions {
  // The divisor is the count minus this.
  double correction = 1;
  bool keepdim = false;
};

// Accurate even where the mean is far larger than the spread. Complex tensors give a real result.
Tensor var(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});
// PyTorch's `std`, a name that C++ has taken.
Tensor stddev(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});

// These three do not overflow.
Tensor logsumexp(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);

// Running sums. Bools and integers give int64.
Tensor cumsum(const Tensor& x, int64_t dim);

}  // namespace weft
