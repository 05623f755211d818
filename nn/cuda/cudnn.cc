#include "weft/nn/cuda/cudnn.h"

#include <array>

namespace weft::nn::cuda {

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  fail("cudnn", cudnnGetErrorString(status), ": ", detail.data());
}

cudnnDataType_t data_type(DType dtype) {
  if (dtype == kBool) return CUDNN_DATA_BOOLEAN;
  if (is_integer(dtype)) return dtype == kInt32 ? CUDNN_DATA_INT32 : CUDNN_DATA_INT64;
  if (is_half(dtype)) return dtype == kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == kFloat32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  check(cudnnBackendCreateDescriptor(type, &state_->descriptor));
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const void* values,
                            size_t count) {
  check(cudnnBackendSetAttribute(get(), name, type, static_cast<int64_t>(count), values));
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const Shape& integers) {
  return set(name, CUDNN_TYPE_INT64, integers.begin(), integers.size());
}

Descriptor& Descriptor::refer(cudnnBackendAttributeName_t name, List<Descriptor> others) {
  std::vector<cudnnBackendDescriptor_t> raw;
  for (const Descriptor& other : others) raw.push_back(state_->referred.emplace_back(other).get());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(raw.data()), raw.size());
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()));
  return *this;
}

std::vector<Descriptor> Descriptor::children(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                             int64_t most) const {
  std::vector<Descriptor> children;
  std::vector<cudnnBackendDescriptor_t> raw;
  for (int64_t i = 0; i < most; ++i) {
    raw.push_back(children.emplace_back(type).get());
    children.back().state_->referred.push_back(*this);
  }
  int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
                                 static_cast<void*>(raw.data())));
  children.erase(children.begin() + std::min(count, most), children.end());
  return children;
}

Descriptor start_tensor(DType dtype, const Shape& sizes, const Shape& strides, size_t identifier, int alignment) {
  const cudnnDataType_t type = data_type(dtype);
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {static_cast<int64_t>(identifier)})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {alignment});
}

}  // namespace weft::nn::cuda
