#pragma once

// The input is a dense batch of column-major matrices. Outputs: the same tensor, factored; the pivots; the infos.

#include "weft/core/primitive.h"

namespace weft::linalg {

namespace cpu {
std::unique_ptr<Executable> prepare_eigen_lu(const Signature& signature);
}

namespace cuda {
std::unique_ptr<Executable> prepare_cusolver_lu(const Signature& signature);
}

}  // namespace weft::linalg
