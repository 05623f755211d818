#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "weft/core/device.h"
#include "weft/core/dtype.h"
#include "weft/core/format.h"
#include "weft/core/gradient_edge.h"
#include "weft/core/hooks.h"
#include "weft/core/index.h"
#include "weft/core/layout.h"
#include "weft/core/list.h"
#include "weft/core/scalar.h"
#include "weft/core/shape.h"

namespace weft {

class Index;
class Operand;
class Storage;
struct TensorImpl;

// How to make a tensor. Without a dtype, it is float32 or follows the values given.
struct TensorOptions {
  std::optional<DType> dtype;
  Device device;
  bool requires_grad = false;
};

// For backward() and grad(). By default a pass frees the tape as it goes.
struct BackwardOptions {
  // Keeps the saved tensors, so that the tape can be walked again.
  bool retain_graph = false;
  // Records the backward pass too, for higher derivatives. It implies retain_graph.
  bool create_graph = false;
};

// A handle to a strided array on one device. Copies of the handle share the elements, and `const` protects the
// handle, not the elements. Most methods are the functions of the same name in weft/ops, which describe them.
class Tensor {
 public:
  // An undefined tensor, which ops refuse.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Assignment rebinds the handle, so `x[0] = y` would do nothing and does not compile. Write x[0].copy_(y).
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  // Most other methods throw if this is false.
  bool defined() const { return impl_ != nullptr; }
  // Whether both are copies of one handle.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  // None of these waits for a GPU. Strides count elements, and a dimension may count from the end.
  DType dtype() const;
  Device device() const;
  const Layout& layout() const;
  const Shape& sizes() const { return layout().sizes; }
  const Shape& strides() const { return layout().strides; }
  int dim() const { return sizes().size(); }
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t numel() const { return sizes().product(); }
  bool is_contiguous() const { return layout().is_contiguous(); }
  // The dtype and device, for making a similar tensor.
  TensorOptions options() const { return {.dtype = dtype(), .device = device()}; }

  // The first element, in the device's memory. On a GPU, use it on the current stream. Autograd does not see
  // writes through it. To keep using it between ops, take it from to_blob() instead.
  void* data_ptr() const;
  // The same, checking the dtype, and that T is const if the memory is read-only.
  template <class T>
  T* data() const {
    return static_cast<T*>(typed_data(dtype_of<T>(), std::is_const_v<T>));
  }
  // The value of a tensor of one element. On a GPU, this waits for it.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

  // Defined in weft/autograd.

  // Whether ops on this tensor go on the tape.
  bool requires_grad() const;
  // Makes a tensor with no history collect a gradient, or stop.
  const Tensor& requires_grad_(bool required = true) const;
  // Whether the tensor has no history.
  bool is_leaf() const;
  // What backward() has added up for this leaf; undefined before that.
  Tensor grad() const;
  // Replaces the gradient; an undefined tensor drops it.
  void set_grad(const Tensor& grad) const;
  // Adds to grad() of every leaf that this tensor depends on. Only a real scalar needs no `gradient`.
  void backward(const Tensor& gradient = {}, BackwardOptions options = {}) const;
  // Calls `hook` with this tensor's gradient in each backward pass. A defined result takes the gradient's place.
  HookHandle register_hook(std::function<Tensor(const Tensor&)> hook) const;
  // Makes backward() fill grad() even though this is not a leaf.
  void retain_grad() const;
  // The same elements, without history.
  Tensor detach() const;

  // Defined in weft/ops.

  // This tensor itself if nothing changes, and otherwise a differentiable copy. Complex to real throws.
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  Tensor to(Device device, DType dtype) const;
  Tensor cpu() const { return to(kCpu); }
  // Always a differentiable copy, in the same memory order.
  Tensor clone() const;
  // This tensor itself if it is in row-major order, and otherwise such a copy.
  Tensor contiguous() const;
  // Copies all elements, in row-major order and converted to T, to or from host memory.
  template <class T, size_t N>
  void copy_to(std::span<T, N> host) const {
    copy_to_host(host.data(), dtype_of<T>(), host.size());
  }
  template <class T, size_t N>
  const Tensor& copy_from(std::span<T, N> host) const {
    return copy_from_host(host.data(), dtype_of<T>(), host.size());
  }
  template <class T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes = to(kBool).to_vector<uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(count_for_host(sizeof(T)));
      copy_to(std::span(values));
      return values;
    }
  }

  // Views, as in weft/ops/views.h.
  Tensor view(const Shape& sizes) const;
  Tensor reshape(const Shape& sizes) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor unflatten(int64_t dim, const Shape& sizes) const;
  Tensor expand(const Shape& sizes) const;
  Tensor permute(const Shape& dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  // t() transposes a tensor of at most two dimensions, and mT() the last two of any batch.
  Tensor t() const;
  Tensor mT() const;  // NOLINT(readability-identifier-naming): PyTorch's name
  // More of weft/ops/views.h.
  Tensor squeeze(const Dims& dims = {}) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor slice(int64_t dim, std::optional<int64_t> start = {}, std::optional<int64_t> end = {}, int64_t step = 1) const;
  // Views along the first dimension.
  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor operator[](const Slice& range) const { return slice(0, range.start, range.end, range.step); }
  // NumPy's x[0, 1:, ...], a view. It takes no tensors: their result is a copy, so a write to it would be lost.
  template <class First, class Second, class... Rest>
  Tensor operator[](const First& first, const Second& second, const Rest&... rest) const {
    // Not a constraint: when no overload fits, GCC reads x[rows, 1] as the comma operator, which gives x[1].
    static_assert(ViewIndex<First> && ViewIndex<Second> && (ViewIndex<Rest> && ...),
                  "x[a, b] takes integers, Slice, kEllipsis and kNewAxis; for tensors, use index() or index_put_()");
    return index({first, second, rest...});
  }
  // NumPy's x[...] and x[...] = values, or += with `accumulate`. weft/ops/indexing.h describes Index.
  Tensor index(List<Index> indices) const;
  const Tensor& index_put_(List<Index> indices, const Operand& values, bool accumulate = false) const;

  // Reductions, as in weft/ops/reduce.h.
  Tensor sum(const Dims& dims = {}, bool keepdim = false) const;
  Tensor mean(const Dims& dims = {}, bool keepdim = false) const;
  Tensor amax(const Dims& dims = {}, bool keepdim = false) const;
  Tensor amin(const Dims& dims = {}, bool keepdim = false) const;
  Tensor argmax(std::optional<int64_t> dim = {}, bool keepdim = false) const;
  Tensor argmin(std::optional<int64_t> dim = {}, bool keepdim = false) const;
  Tensor any(const Dims& dims = {}, bool keepdim = false) const;
  Tensor all(const Dims& dims = {}, bool keepdim = false) const;

  // Writes in place, which return this tensor. Each throws, and changes nothing, if an argument partly overlaps
  // this tensor. Only copy_() takes a source on another device.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(const Scalar& value) const;
  const Tensor& zero_() const { return fill_(0); }
  const Tensor& add_(const Operand& other) const;
  const Tensor& sub_(const Operand& other) const;
  const Tensor& mul_(const Operand& other) const;
  const Tensor& div_(const Operand& other) const;
  const Tensor& pow_(const Operand& exponent) const;
  const Tensor& neg_() const;
  const Tensor& abs_() const;
  const Tensor& exp_() const;
  const Tensor& log_() const;
  const Tensor& sqrt_() const;
  const Tensor& tanh_() const;
  const Tensor& sigmoid_() const;
  const Tensor& clamp_(const std::optional<Operand>& min, const std::optional<Operand>& max) const;
  const Tensor& lerp_(const Operand& end, const Operand& weight) const;
  const Tensor& masked_fill_(const Tensor& mask, const Operand& value) const;
  const Tensor& triu_(int64_t diagonal = 0) const;
  const Tensor& tril_(int64_t diagonal = 0) const;
  const Tensor& index_add_(int64_t dim, const Tensor& index, const Tensor& source) const;
  const Tensor& scatter_add_(int64_t dim, const Tensor& index, const Tensor& source) const;
  // Random values from the global generator.
  const Tensor& uniform_(double low = 0, double high = 1) const;
  const Tensor& normal_(double mean = 0, double deviation = 1) const;
  const Tensor& operator+=(const Operand& other) const { return add_(other); }
  const Tensor& operator-=(const Operand& other) const { return sub_(other); }
  const Tensor& operator*=(const Operand& other) const { return mul_(other); }
  const Tensor& operator/=(const Operand& other) const { return div_(other); }

  // For Weft's own packages.
  TensorImpl& impl() const {
    if (impl_ == nullptr) undefined();
    return *impl_;
  }
  const std::shared_ptr<TensorImpl>& shared_impl() const { return impl_; }

 private:
  [[noreturn]] static void undefined();
  void* typed_data(DType expected, bool is_const) const;
  // numel(), unless that many items cannot fit in the host's memory.
  size_t count_for_host(size_t item_bytes) const;
  void copy_to_host(void* host, DType dtype, size_t count) const;
  const Tensor& copy_from_host(const void* host, DType dtype, size_t count) const;

  std::shared_ptr<TensorImpl> impl_;
};

// What the copies of a Tensor share. It is for Weft's own packages.
struct TensorImpl {
  TensorImpl(std::shared_ptr<Storage> storage, const Shape& sizes, const Shape& strides, int64_t offset, DType dtype,
             Device device)
      : storage(std::move(storage)), dtype(dtype), device(device), layout{sizes, strides, offset} {}

  std::shared_ptr<Storage> storage;
  DType dtype;
  Device device;

  GradientEdge edge;
  Tensor grad;
  // A leaf's, which outlast its edge when it is frozen or moved.
  std::shared_ptr<Hooks<Tensor(const Tensor&)>> hooks;
  // The hook of retain_grad().
  std::unique_ptr<HookHandle> retainer;
  // For a view: the tensor whose history a write through the view changes, and how far that history had got when
  // `edge` was made.
  Tensor base;
  uint32_t base_rewrites = 0;
  // How often an in-place op has replaced `edge`.
  uint32_t rewrites = 0;
  // Whether this is a view that was taken while gradients were off.
  bool untracked_view = false;

  Layout layout;
};

inline DType Tensor::dtype() const { return impl().dtype; }
inline Device Tensor::device() const { return impl().device; }
inline const Layout& Tensor::layout() const { return impl().layout; }

// A tensor or a number, where an op takes either. For parameters only: it does not keep the tensor alive.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  template <Number T>
  Operand(const T& number) : scalar_(number) {}

  bool is_tensor() const { return tensor_ != nullptr; }
  // Each is valid only for its own kind of operand.
  const Tensor& tensor() const { return *tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
};

// Prints the values, abridged past 1,000, then the shape, dtype and device.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft

template <>
struct std::formatter<weft::Tensor> : weft::StreamFormatter {};
