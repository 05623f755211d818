#include "weft/interop/blob.h"

#include "weft/core/gpu_runtime.h"
#include "weft/core/last_use.h"
#include "weft/core/storage.h"
#include "weft/core/tensor_factory.h"

namespace weft {
namespace {

Shape checked_strides(std::string_view op, const Shape& sizes, const Shape& given) {
  if (given.size() != sizes.size()) fail(op, "shape ", sizes, " and strides ", given, " have different lengths");
  Shape strides = contiguous_strides(sizes);
  int64_t reach = 0;
  // Strides that are never stepped along may be anything.
  for (int dim = 0; dim < sizes.size() && sizes.product() > 0; ++dim) {
    if (sizes[dim] == 1) continue;
    if (given[dim] < 0) fail(op, "strides ", given, " are not supported, as one is negative; copy the array first");
    if (given[dim] > (kMaxElements - reach) / (sizes[dim] - 1))
      fail(op, "shape ", sizes, " with strides ", given, " spans more than 2^48 elements");
    reach += (sizes[dim] - 1) * given[dim];
    strides[dim] = given[dim];
  }
  return strides;
}

void check_pointer(std::string_view op, const void* data, DType dtype, Device device) {
  if (data == nullptr) fail(op, "the pointer is null");
  if (reinterpret_cast<uintptr_t>(data) % itemsize(dtype) != 0)
    fail(op, "the pointer ", data, " is not aligned to the ", itemsize(dtype), " bytes of a ", dtype);
  using Place = GpuRuntime::Place;
  const Place place = gpu_runtime() != nullptr ? gpu_runtime()->locate(data) : Place();
  if (place.kind != Place::kManaged && place.device != device)
    fail(op, "the pointer is to memory on ", place.device, ", but the device given is ", device);
}

// Keeps a storage, and marks it as one that the host program can reach.
class Export {
 public:
  Export(std::shared_ptr<Storage> storage, Stream stream) : storage_(std::move(storage)), stream_(stream) {
    storage_->count_exports(1);
  }
  ~Export() {
    try {
      if (is_releasing_owners() && may_be_destroyed(stream_)) {
        gpu_runtime()->synchronize(stream_.device());
      } else {
        // What the consumer has queued counts as a use of Weft's own, which reuse waits for.
        const StreamGuard guard(stream_);
        storage_->note_user(stream_);
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed or is shutting down
    }
    storage_->count_exports(-1);
  }
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

 private:
  std::shared_ptr<Storage> storage_;
  Stream stream_;
};

}  // namespace

Tensor interop::wrap(std::string_view op, const void* data, bool is_read_only, const Shape& sizes, DType dtype,
                     BlobOptions options) {
  check_exists(op, options.device);
  check_sizes(op, sizes);
  const Layout layout{sizes,
                      options.strides ? checked_strides(op, sizes, *options.strides) : contiguous_strides(sizes)};
  if (sizes.product() > 0) check_pointer(op, data, dtype, options.device);
  auto storage = std::make_shared<Storage>(options.device, static_cast<std::byte*>(const_cast<void*>(data)),
                                           layout.end() * itemsize(dtype), std::move(options.owner), is_read_only);
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), sizes, layout.strides, 0, dtype, options.device));
}

std::shared_ptr<void> interop::share(std::string_view op, const Tensor& tensor, std::optional<Stream> stream) {
  check_defined(op, tensor);
  const Stream producer = Stream::current(tensor.device()), consumer = stream.value_or(producer);
  if (consumer.device() != tensor.device())
    fail(op, "the tensor is on ", tensor.device(), ", but the stream is on ", consumer.device());
  void* data = tensor.data_ptr();
  consumer.wait(producer);
  return {std::make_shared<Export>(tensor.impl().storage, consumer), data};
}

Tensor from_blob(void* data, const Shape& sizes, DType dtype, BlobOptions options) {
  return interop::wrap("from_blob", data, false, sizes, dtype, std::move(options));
}

Tensor from_blob(const void* data, const Shape& sizes, DType dtype, BlobOptions options) {
  return interop::wrap("from_blob", data, true, sizes, dtype, std::move(options));
}

std::shared_ptr<void> to_blob(const Tensor& tensor, std::optional<Stream> stream) {
  return interop::share("to_blob", tensor, stream);
}

bool is_read_only(const Tensor& tensor) {
  check_defined("is_read_only", tensor);
  return tensor.impl().storage->is_read_only();
}

}  // namespace weft
