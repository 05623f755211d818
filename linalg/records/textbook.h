#pragma once

// Oracles for batches of small, well-conditioned matrices, by the methods of a first course.

#include "weft/tests/op_record.h"

namespace weft::testing::textbook {

// Replaces each element by value(row, column, element).
Array map_entries(const Array& a, const std::function<Complex(int64_t, int64_t, Complex)>& value);
Array adjoint(const Array& a);
Array trace(const Array& a);

// By expansion in minors, and Cramer's rule.
Array determinant(const Array& a);
Array inverse(const Array& a);
// By the normal equations.
Array pseudoinverse(const Array& a);

// The packed factors, with partial pivoting.
Array lu(const Array& a);
Array cholesky(const Array& a);

}  // namespace weft::testing::textbook
