#pragma once

// Sharing CPU tensors with Eigen, without a copy. weft/weft.h does not include this.

#include <Eigen/Core>
#include <memory>
#include <type_traits>

#include "weft/core/tensor_factory.h"
#include "weft/interop/blob.h"

namespace weft {

// A tensor on the elements of a matrix, array, map or block: 1-d for a vector type, and otherwise 2-d. It is read-only
// if they are const. A temporary matrix is moved into the tensor; other elements must outlive it, or `owner` keep them.
template <class Dense>
  requires requires(Dense& dense) { dense.data() + dense.rowStride(); }
Tensor from_eigen(Dense&& dense, const std::shared_ptr<const void>& owner = {}) {
  using Plain = std::remove_cvref_t<Dense>;
  if constexpr (!std::is_lvalue_reference_v<Dense> && std::is_base_of_v<Eigen::PlainObjectBase<Plain>, Plain>) {
    const auto kept = std::make_shared<Plain>(std::forward<Dense>(dense));
    return from_eigen(*kept, kept);
  } else {
    using Element = std::remove_pointer_t<decltype(dense.data())>;
    constexpr bool kIsVector = Plain::IsVectorAtCompileTime;
    const Shape sizes = kIsVector ? Shape{dense.size()} : Shape{dense.rows(), dense.cols()};
    const Shape strides = kIsVector ? Shape{dense.innerStride()} : Shape{dense.rowStride(), dense.colStride()};
    return interop::wrap("from_eigen", dense.data(), std::is_const_v<Element>, sizes, dtype_of<Element>(),
                         {.strides = strides, .owner = owner});
  }
}

namespace interop {

template <class T,
          class Matrix = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>
using StridedMap = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>, Eigen::Unaligned,
                              Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

}  // namespace interop

// An Eigen::Map that keeps its tensor's memory alive. As with any map, assigning to it writes the elements.
template <class T>
class EigenMap : public interop::StridedMap<T> {
  using Map = interop::StridedMap<T>;

 public:
  EigenMap(const Layout& matrix, std::shared_ptr<void> data)
      : Map(static_cast<T*>(data.get()), matrix.sizes[0], matrix.sizes[1], {matrix.strides[0], matrix.strides[1]}),
        data_(std::move(data)) {}
  EigenMap(const EigenMap&) = default;
  ~EigenMap() = default;

  using Map::operator=;
  EigenMap& operator=(const EigenMap& other) {  // NOLINT(bugprone-unhandled-self-assignment): it only copies elements
    Map::operator=(other);
    return *this;
  }

 private:
  std::shared_ptr<void> data_;
};

// A map of a 2-d CPU tensor of T, or of a 1-d one as a column. T may be const. Autograd does not see writes through it.
template <class T>
EigenMap<T> to_eigen(const Tensor& tensor) {
  constexpr const char* kOp = "to_eigen";
  check_defined(kOp, tensor);
  if (!tensor.device().is_cpu()) fail(kOp, "expected a tensor on the CPU, but it is on ", tensor.device());
  if (tensor.dtype() != dtype_of<T>())
    fail(kOp, "asked for ", dtype_of<T>(), " elements of a ", tensor.dtype(), " tensor");
  if (tensor.dim() != 1 && tensor.dim() != 2)
    fail(kOp, "expected 1 or 2 dimensions, but the shape is ", tensor.sizes());
  if (!std::is_const_v<T>) check_writable(kOp, tensor);
  const Layout column{tensor.sizes() + Shape{1}, tensor.strides() + Shape{1}};
  return {tensor.dim() == 1 ? column : tensor.layout(), to_blob(tensor)};
}

}  // namespace weft
