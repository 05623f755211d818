#pragma once

#include "weft/kernels/cuda/tuning.h"

namespace weft::kernels::cuda {

// The library's version, for keys.
size_t cublaslt_version();
// cuBLASLt's first `wanted` of `listed` suggestions for a product with any bias. They apply no ReLU.
Candidates cublaslt_matmuls(const Signature& signature, size_t listed, size_t wanted);

// Weft's own float32 product, with 4 or 8 warps sharing each tile.
std::unique_ptr<Executable> small_gemm(const Signature& signature, int warps);

}  // namespace weft::kernels::cuda
