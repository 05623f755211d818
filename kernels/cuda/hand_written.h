#pragma once

#include <span>
#include <string>

#include "weft/core/primitive.h"

namespace weft::kernels::cuda {

// A function template in an embedded .cuh file, run as a kernel. It is called with its parameters and then a typed
// pointer for each operand, so it deduces its element types. An operand that was left out is a null Absent*.
struct HandWritten {
  const char* source;
  // With any explicit template arguments, such as "sort_in_block<8>".
  std::string function;
  const char* parameters_type;
  int64_t blocks;
  int threads = 256;
};

std::unique_ptr<Executable> prepare_hand_written(const Signature& signature, const HandWritten& kernel,
                                                 std::span<const std::byte> parameters);

template <class Parameters>
std::unique_ptr<Executable> prepare_kernel(const Signature& signature, const HandWritten& kernel,
                                           const Parameters& parameters) {
  return WEFT_IF_CUDA(prepare_hand_written)(signature, kernel, std::as_bytes(std::span(&parameters, 1)));
}

}  // namespace weft::kernels::cuda
