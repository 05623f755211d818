#include "weft/interop/dlpack.h"

#include "weft/core/error.h"
#include "weft/interop/blob.h"

namespace weft {
namespace {

constexpr const char* kImport = "from_dlpack";

uint8_t code_of(DType dtype) {
  if (dtype == kBool) return kDLBool;
  if (dtype == kUInt8) return kDLUInt;
  if (dtype == kBFloat16) return kDLBfloat;
  if (is_integer(dtype)) return kDLInt;
  return is_complex(dtype) ? kDLComplex : kDLFloat;
}

DType dtype_from(DLDataType type) {
  for (const DType dtype : kAllDTypes) {
    if (type.code == code_of(dtype) && type.bits == 8 * itemsize(dtype) && type.lanes == 1) return dtype;
  }
  fail(kImport, "Weft has no dtype with code ", int{type.code}, ", ", int{type.bits}, " bits and ", type.lanes,
       " lanes");
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return kCpu;
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) return Device::cuda(device.device_id);
  fail(kImport, "device type ", static_cast<int>(device.device_type), " is neither the CPU nor a CUDA GPU");
}

// All that an exported struct points to.
struct Exported {
  std::shared_ptr<void> data;
  Shape sizes, strides;
  DLManagedTensorVersioned managed;
};

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed, std::optional<Stream> producer) {
  if (managed == nullptr) fail(kImport, "the pointer is null");
  BlobOptions options{.owner = std::shared_ptr<DLManagedTensorVersioned>(managed, [](auto* self) {
                        if (self->deleter != nullptr) self->deleter(self);
                      })};
  // Under another major version, only the deleter is where we expect it.
  if (managed->version.major != DLPACK_MAJOR_VERSION)
    fail(kImport, "expected DLPack 1.x, but got version ", managed->version.major, '.', managed->version.minor);
  const DLTensor& given = managed->dl_tensor;
  if (given.ndim < 0 || given.ndim > kMaxRank)
    fail(kImport, "expected 0 to ", kMaxRank, " dimensions, but got ", given.ndim);
  if (given.ndim > 0 && given.shape == nullptr) fail(kImport, "the shape is null");
  const auto shape_at = [&](const int64_t* values) { return Shape(std::span(values, given.ndim)); };
  if (given.strides != nullptr) options.strides = shape_at(given.strides);
  options.device = device_from(given.device);
  const void* data = given.data == nullptr ? nullptr : static_cast<std::byte*>(given.data) + given.byte_offset;
  const bool is_read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  Tensor tensor =
      interop::wrap(kImport, data, is_read_only, shape_at(given.shape), dtype_from(given.dtype), std::move(options));
  if (producer) Stream::current(tensor.device()).wait(*producer);
  return tensor;
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, std::optional<Stream> consumer) {
  std::shared_ptr<void> data = interop::share("to_dlpack", tensor, consumer);
  auto* exported = new Exported;
  exported->data = std::move(data);
  exported->sizes = tensor.sizes();
  exported->strides = tensor.strides();
  exported->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensorVersioned* self) { delete static_cast<Exported*>(self->manager_ctx); },
      .flags = is_read_only(tensor) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = {.data = tensor.numel() > 0 ? exported->data.get() : nullptr,
                    .device = {tensor.device().is_cpu() ? kDLCPU : kDLCUDA, tensor.device().index()},
                    .ndim = tensor.dim(),
                    .dtype = {code_of(tensor.dtype()), static_cast<uint8_t>(8 * itemsize(tensor.dtype())), 1},
                    .shape = exported->sizes.begin(),
                    .strides = exported->strides.begin()}};
  return &exported->managed;
}

}  // namespace weft
