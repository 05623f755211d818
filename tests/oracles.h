#pragma once

// Building blocks for oracles.

#include "weft/tests/op_record.h"

namespace weft::testing {

using Values = std::vector<Complex>;

// An oracle that broadcasts its arrays, and calls `function` with one value of each.
ListFunction<Array> elementwise(const std::function<Complex(const Values&)>& function);

// `function` of each set of values that differ only along `dims`, in row-major order.
Array reduce(const Array& x, DimMask dims, bool keepdim, const std::function<Complex(const Values&)>& function);

// Replaces each line along `dim` by `function` of it, which has `length` values; by default as many as before.
Array map_lines(const Array& x, int dim, const std::function<Values(const Values&)>& function,
                std::optional<int64_t> length = {});

Complex total(const Values& values);
Complex average(const Values& values);
// The sum of squared distances from the average.
double scatter_of(const Values& values);
double log_sum_exp(const Values& values);

// For arrays of two or more dimensions.
Array matrix_product(const Array& a, const Array& b);

}  // namespace weft::testing
