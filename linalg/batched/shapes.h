#pragma once

// The parameters of the batched kernels. NVRTC compiles this file too.

namespace weft {

// Where element (matrix, row, column) of a batch lies.
struct MatrixStrides {
  long long matrix, row, column;
};

struct FactorShape {
  long long count;
  MatrixStrides input;
};

struct SolveShape {
  int n;
  long long count, columns;
  // A pivot vector is a matrix of one column.
  MatrixStrides lu, pivots, right;
};

// One panel of a dense batch of column-major matrices.
struct PanelShape {
  int n, start, width;
};

}  // namespace weft
