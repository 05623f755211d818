#pragma once

// Making and checking tensors, below autograd: nothing here submits work or touches the tape.

#include "weft/core/error.h"
#include "weft/core/tensor.h"

namespace weft {

// The most elements that a tensor may have.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// Throws, naming `op`, for a negative size or too many elements.
void check_sizes(std::string_view op, const Shape& sizes);

// A tensor with undefined values. `strides` are dense, and by default row-major.
Tensor allocate(std::string_view op, const Shape& sizes, const Shape& strides, DType dtype, Device device);
Tensor allocate(std::string_view op, const Shape& sizes, DType dtype, Device device);
// The same sizes and device as `model`, and dense in its memory order.
Tensor allocate_like(const Tensor& model, DType dtype);
Shape dense_strides_like(const Layout& model);

// The same storage, without history, under another layout or the same one.
Tensor alias(const Tensor& tensor, const Layout& layout);
Tensor alias(const Tensor& tensor);

inline void check_defined(std::string_view op, const Tensor& tensor) {
  if (!tensor.defined()) fail(op, "an input tensor is undefined");
}

// wrap_dim for a dimension that the tensor, which must be defined, really has.
int existing_dim(std::string_view op, const Tensor& tensor, int64_t dim);

// Throws unless both are defined and on one device.
void check_same_device(std::string_view op, const Tensor& first, const Tensor& other);
// The same for dtypes too.
void check_same_kind(std::string_view op, const Tensor& first, const Tensor& other);
void check_floating(std::string_view op, const Tensor& tensor);
// Floating or complex.
void check_inexact(std::string_view op, const Tensor& tensor);
void check_not_complex(std::string_view op, const Tensor& tensor);

// Whether their storages are the same, or are wrappers with bytes in common.
bool shares_storage(const Tensor& a, const Tensor& b);
// Whether their elements have bytes in common. It answers true in the rare case that would take long to decide.
bool overlap(const Tensor& a, const Tensor& b);

// Throws if the tensor wraps const memory.
void check_not_read_only(std::string_view op, const Tensor& target);
// Throws if it does, or if writing `target` element by element could give an order-dependent result: it repeats
// elements, or `source` overlaps it other than element for element.
void check_writable(std::string_view op, const Tensor& target);
void check_no_partial_overlap(std::string_view op, const Tensor& target, const Tensor& source);

}  // namespace weft
