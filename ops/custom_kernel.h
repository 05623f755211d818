#pragma once

// Users' own kernels, as instructions that compile() can order, and capture in its graphs.

#include "weft/core/primitive.h"
#include "weft/core/tensor.h"
#include "weft/kernels/source_launch.h"

namespace weft {

// What a kernel's body is given. Every tensor is contiguous, and in the memory of device().
class KernelCall {
 public:
  KernelCall(const char* name, const Signature& signature, const Launch& launch)
      : name_(name), signature_(signature), launch_(launch) {}

  Device device() const { return signature_.device; }
  // The cudaStream_t that all GPU work must go on.
  void* stream() const { return launch_.stream.handle(); }

  // These throw unless T is the tensor's type.
  template <class T>
  const T* input(size_t number) const {
    return static_cast<const T*>(address(signature_.inputs, number, 0, dtype_of<T>()));
  }
  template <class T>
  T* output(size_t number) const {
    return static_cast<T*>(address(signature_.outputs, number, signature_.inputs.size(), dtype_of<T>()));
  }
  // Numbers are positions in the lists that run_kernel() was given.
  const Shape& input_sizes(size_t number) const { return operand(signature_.inputs, number).sizes(); }
  const Shape& output_sizes(size_t number) const { return operand(signature_.outputs, number).sizes(); }
  DType input_dtype(size_t number) const { return operand(signature_.inputs, number).dtype; }
  const Scalar& scalar(size_t number) const;

  // Launches CUDA source text on stream(), for programs that are built without nvcc.
  template <class... Args>
  void launch(const kernels::SourceLaunch& kernel, const Args&... args) const {
    launch_with(kernel, {kernels::Argument{static_cast<const void*>(&args),
                                           sizeof(Args)}...});  // NOLINT(bugprone-sizeof-expression)
  }

 private:
  const OperandSpec& operand(const std::vector<OperandSpec>& operands, size_t number) const;
  void* address(const std::vector<OperandSpec>& operands, size_t number, size_t first, DType dtype) const;
  void launch_with(const kernels::SourceLaunch& kernel, List<kernels::Argument> arguments) const;

  const char* name_;
  const Signature& signature_;
  const Launch& launch_;
};

// Runs `body`, which reads `inputs` and writes every element of `outputs`. A tensor that is updated is listed as both.
// Under compile() a GPU replays the launches without calling the body again, so the body must only launch, and depend
// on nothing but its call. It has no gradient: put it in a CustomOp for that.
void run_kernel(std::string_view name, void (*body)(const KernelCall&), List<Tensor> inputs, List<Tensor> outputs,
                List<Scalar> scalars = {});

}  // namespace weft
