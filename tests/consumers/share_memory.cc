// Weft's optional headers, on the Eigen and DLPack of the project that uses them.

#include "weft/interop/dlpack.h"
#include "weft/interop/eigen.h"

int main() {
  using namespace weft;
  Eigen::Matrix2d matrix{{1, 2}, {3, 4}};
  to_eigen<double>(from_dlpack(to_dlpack(from_eigen(matrix))))(0, 1) = 5;
  return matrix(0, 1) == 5 ? 0 : 1;
}
