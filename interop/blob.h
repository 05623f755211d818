#pragma once

// Sharing memory with the host program by pointer, without a copy.

#include <memory>
#include <optional>

#include "weft/core/stream.h"
#include "weft/core/tensor.h"

namespace weft {

// How from_blob sees the memory.
struct BlobOptions {
  // In elements, and not negative. By default the elements are in row-major order.
  std::optional<Shape> strides;
  // Where the memory is.
  Device device;
  // Kept until no tensor and no queued work uses the memory. A deleter is std::shared_ptr<void>(data, deleter).
  // Without an owner, the memory must last that long by itself.
  std::shared_ptr<const void> owner;
};

// A tensor on the host program's memory, which must be aligned to the size of an element. On a GPU, the values must
// be ready for the current stream. If `data` points to const, ops refuse to write to the tensor.
Tensor from_blob(void* data, const Shape& sizes, DType dtype, BlobOptions options = {});
Tensor from_blob(const void* data, const Shape& sizes, DType dtype, BlobOptions options = {});
// The same, with the dtype of T.
template <class T>
Tensor from_blob(T* data, const Shape& sizes, BlobOptions options = {}) {
  return from_blob(data, sizes, dtype_of<T>(), std::move(options));
}

// The tensor's first element, for use on `stream`, which is by default the current one and must outlive the result.
// The memory is not reused until the last copy of the result is gone and the work that the stream then holds has run.
// Autograd does not see writes through it.
std::shared_ptr<void> to_blob(const Tensor& tensor, std::optional<Stream> stream = {});

// Whether the tensor wraps const memory.
bool is_read_only(const Tensor& tensor);

namespace interop {

// What the functions of this package share. Errors name `op`.
Tensor wrap(std::string_view op, const void* data, bool is_read_only, const Shape& sizes, DType dtype,
            BlobOptions options);
std::shared_ptr<void> share(std::string_view op, const Tensor& tensor, std::optional<Stream> stream);

}  // namespace interop
}  // namespace weft
