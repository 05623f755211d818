#include "weft/linalg/cuda/vendor.h"

#include <utility>

#include "weft/kernels/cuda/data_type.h"
#include "weft/kernels/formula.h"

namespace weft::linalg::cuda {
namespace {

// The scalar is the first address, and the attributes are strides in bytes.
constexpr kernels::Formula kAddresses("addresses", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  Shape strides = b.sizes();
  for (int dim = 0; dim < strides.size(); ++dim) strides[dim] = b.attribute(dim);
  b.store(0, b.scalar(0, kInt64) + b.index(strides));
});

}  // namespace

void check(cusolverStatus_t status, std::string_view op) {
  if (status != CUSOLVER_STATUS_SUCCESS) fail(op, "cuSOLVER failed with status ", static_cast<int>(status));
}

void check(cublasStatus_t status, std::string_view op) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(op, "cuBLAS failed: ", cublasGetStatusString(status));
}

cusolverDnParams_t default_parameters() {
  static cusolverDnParams_t parameters = [] {
    cusolverDnParams_t made = nullptr;
    check(cusolverDnCreateParams(&made), "linalg");
    return made;
  }();
  return parameters;
}

VendorCall::VendorCall(const Signature& signature)
    : device_(signature.device),
      a_(signature.inputs[0].layout),
      rows_(static_cast<int>(a_.rows)),
      cols_(static_cast<int>(a_.cols)),
      elements_(a_.rows * a_.cols),
      type_(kernels::cuda::data_type(signature.inputs[0].dtype)),
      real_type_(kernels::cuda::data_type(real_type(signature.inputs[0].dtype))) {}

VendorCall::Region VendorCall::reserve(size_t bytes) {
  // No region is empty, so that no routine gets a null pointer.
  constexpr size_t kAlignment = 256;
  return {std::exchange(workspace_bytes_, workspace_bytes_ + (bytes / kAlignment + 1) * kAlignment)};
}

VendorCall::AddressTable VendorCall::reserve_addresses(const OperandSpec& operand, int item_rank) {
  const Shape batch = operand.sizes().slice(0, operand.sizes().size() - item_rank);
  const Shape strides = Layout{batch, contiguous_strides(batch)}.broadcast_strides(batch.size());
  Signature signature{.device = device_, .outputs = {{true, kInt64, {batch, strides}, kMaxAlignment}}};
  for (int dim = 0; dim < batch.size(); ++dim)
    signature.attributes.push_back(operand.strides()[dim] * itemsize(operand.dtype));
  return {reserve(batch.product() * sizeof(void*)), kAddresses.prepare(signature)};
}

void VendorCall::AddressTable::fill(const Launch& launch, size_t operand) const {
  const std::array data = {region.in(launch)};
  const std::array first = {Scalar(reinterpret_cast<int64_t>(launch.data[operand]))};
  kernel->launch({data, first, nullptr, launch.stream});
}

}  // namespace weft::linalg::cuda
