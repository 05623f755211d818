#pragma once

#include "weft/linalg/solve.h"

namespace weft::linalg {

// Replaces x, which is dense and row-major (on a GPU, or column-major), by A^-1 x. A broadcasts to its batch shape. It
// ignores options.left, checks nothing and does not touch the tape.
void substitute(const Tensor& a, const Tensor& x, TriangularOptions options);

}  // namespace weft::linalg
