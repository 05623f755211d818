#pragma once

// Moving raw bytes between devices and the host. Every tensor here is dense.

#include "weft/core/tensor.h"

namespace weft {

inline size_t bytes_of(const Tensor& tensor) { return tensor.numel() * itemsize(tensor.dtype()); }

// Copies between two tensors of one dtype and the same strides, on any devices. A copy to the CPU waits for it.
void transfer(const Tensor& to, const Tensor& from);

// Copies the tensor's bytes to host memory, waiting for them.
void read_bytes(const Tensor& tensor, void* host);

// A new row-major CPU tensor with a copy of the host's elements.
Tensor copy_of_host(std::string_view op, const void* host, const Shape& sizes, DType dtype);

}  // namespace weft
