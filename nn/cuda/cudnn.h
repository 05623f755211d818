#pragma once

// A thin layer over cuDNN's C graph API. NVIDIA's C++ frontend would add a minute to the build.

#include <cudnn.h>

#include <memory>
#include <optional>
#include <vector>

#include "weft/core/cuda/runtime.h"
#include "weft/core/list.h"
#include "weft/core/primitive.h"

namespace weft::nn::cuda {

void check(cudnnStatus_t status);

cudnnDataType_t data_type(DType dtype);

struct CudnnHandle {
  explicit CudnnHandle(Stream /*stream*/) { check(cudnnCreate(&handle)); }
  void set_stream(Stream stream) const { check(cudnnSetStream(handle, weft::cuda::native(stream))); }

  cudnnHandle_t handle = nullptr;
  std::mutex mutex;
};

using Cudnn = weft::cuda::Borrowed<CudnnHandle>;

// Any backend descriptor. It keeps alive the descriptors that it refers to.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->descriptor; }

  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const void* values,
                  size_t count = 1);
  Descriptor& set(cudnnBackendAttributeName_t name, const Shape& integers);
  Descriptor& refer(cudnnBackendAttributeName_t name, List<Descriptor> others);
  Descriptor& refer(cudnnBackendAttributeName_t name, const Descriptor& other) { return refer(name, {&other, 1}); }
  Descriptor& finalize();
  // False if cuDNN cannot do what the descriptor asks.
  bool try_finalize() { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }

  template <class T>
  std::vector<T> values(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t most) const {
    std::vector<T> values(most);
    int64_t count = 0;
    check(cudnnBackendGetAttribute(get(), name, type, most, &count, values.data()));
    values.resize(std::min(count, most));
    return values;
  }
  std::vector<Descriptor> children(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                   int64_t most) const;

 private:
  struct State {
    ~State() { cudnnBackendDestroyDescriptor(descriptor); }

    cudnnBackendDescriptor_t descriptor = nullptr;
    std::vector<Descriptor> referred;
  };

  std::shared_ptr<State> state_;
};

// A tensor of an operation graph, which is yet to be finalized.
Descriptor start_tensor(DType dtype, const Shape& sizes, const Shape& strides, size_t identifier, int alignment);

// An operand's identifier is its position in Launch::data, and the constants' follow.
struct OperationGraph {
  struct alignas(kMaxAlignment) Constant {
    float value;
  };

  std::vector<Descriptor> operations;
  std::vector<Constant> constants;
};

// The fastest engine among those that keep the precision of the operands' dtype. Engines are timed on scratch memory if
// the work is worth it and the settings allow.
std::unique_ptr<Executable> prepare_graph(const char* op, const OperationGraph& graph, const Signature& signature,
                                          bool is_worth_timing);

}  // namespace weft::nn::cuda
