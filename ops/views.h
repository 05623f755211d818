#pragma once

// Functions whose results share their input's memory, unless they say otherwise. Dimensions may count from the end.

#include <optional>
#include <vector>

#include "weft/core/tensor.h"

namespace weft {

// The same elements in row-major order, under new sizes, of which one may be -1. view() throws where the strides do
// not allow that, and the others copy there.
Tensor view(const Tensor& x, const Shape& sizes);
Tensor reshape(const Tensor& x, const Shape& sizes);
Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Tensor& x, int64_t dim, const Shape& sizes);

// Repeats dimensions of size 1, and adds leading ones. -1 keeps a size.
Tensor expand(const Tensor& x, const Shape& sizes);
// Reorder dimensions. Dimension i of permute()'s result is dims[i] of x.
Tensor permute(const Tensor& x, const Shape& dims);
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
Tensor movedim(const Tensor& x, int64_t source, int64_t destination);
// Removes those of `dims` that have size 1.
Tensor squeeze(const Tensor& x, const Dims& dims = {});
// Adds a dimension of size 1, which is `dim` in the result.
Tensor unsqueeze(const Tensor& x, int64_t dim);

// One position along a dimension, which the result lacks.
Tensor select(const Tensor& x, int64_t dim, int64_t index);
// `length` positions from `start`. Unlike slice(), it throws if they pass the end.
Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);
// Python's start:end:step along one dimension.
Tensor slice(const Tensor& x, int64_t dim, std::optional<int64_t> start = {}, std::optional<int64_t> end = {},
             int64_t step = 1);
// Replaces two dimensions by a last one that runs along their diagonal.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1);

// Pieces of `size`, of which the last may be smaller; of the given sizes; or at most `chunks` equal pieces.
std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim = 0);
std::vector<Tensor> split(const Tensor& x, List<int64_t> sizes, int64_t dim = 0);
std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);
// Every select() along a dimension.
std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);

}  // namespace weft
