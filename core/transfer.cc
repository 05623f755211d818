#include "weft/core/transfer.h"

#include <cstring>

#include "weft/core/gpu_runtime.h"
#include "weft/core/instruction.h"
#include "weft/core/memory.h"
#include "weft/core/tensor_factory.h"

namespace weft {
namespace {

thread_local constinit TransferStats stats;

class Upload final : public Executable {
 public:
  explicit Upload(const Signature& signature)
      : bytes_(signature.outputs[0].sizes().product() * itemsize(signature.outputs[0].dtype)) {}

  void launch(const Launch& launch) const override {
    gpu_runtime()->copy(launch.data[1], launch.data[0], bytes_, launch.stream);
  }

 private:
  size_t bytes_;
};

constexpr PerDevice kTransfer("transfer", nullptr, [](const Signature& signature) -> std::unique_ptr<Executable> {
  return std::make_unique<Upload>(signature);
});

}  // namespace

void transfer(const Tensor& to, const Tensor& from) {
  if (to.numel() == 0) return;
  if (to.device().is_cpu()) {
    read_bytes(from, to.data_ptr());
    return to.impl().storage->mark_written();
  }
  if (from.device().is_cpu()) {
    ++stats.to_device;
    submit({kTransfer, {from}, {to}});
    // The host's own memory may be pinned. The GPU then reads it late, when the CPU could have changed or freed it.
    if (gpu_runtime()->locate(address_of(from, Stream())).kind != GpuRuntime::Place::kPageable)
      gpu_runtime()->synchronize(Stream::current(to.device()));
    return;
  }
  ++stats.between_gpus;
  const Stream writer = Stream::current(to.device()), reader = Stream::current(from.device());
  writer.wait(reader);
  submit({kTransfer, {from}, {to}});
  reader.wait(writer);
}

void read_bytes(const Tensor& tensor, void* host) {
  if (tensor.numel() == 0) return;
  const void* data = tensor.data_ptr();
  if (tensor.device().is_cpu()) {
    std::memcpy(host, data, bytes_of(tensor));
    return;
  }
  ++stats.to_host;
  const Stream stream = Stream::current(tensor.device());
  gpu_runtime()->copy(host, data, bytes_of(tensor), stream);
  stream.synchronize();
}

Tensor copy_of_host(std::string_view op, const void* host, const Shape& sizes, DType dtype) {
  Tensor tensor = allocate(op, sizes, dtype, kCpu);
  // No recorded instruction can refer to a new tensor, so there is nothing to flush.
  if (tensor.numel() > 0) std::memcpy(address_of(tensor, Stream()), host, bytes_of(tensor));
  return tensor;
}

TransferStats transfer_stats() { return stats; }

}  // namespace weft
