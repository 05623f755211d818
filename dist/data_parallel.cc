#include "weft/dist/data_parallel.h"

#include <utility>

#include "weft/autograd/modes.h"
#include "weft/core/tensor_factory.h"
#include "weft/dist/averaging.h"
#include "weft/ops/creation.h"
#include "weft/ops/pointwise.h"

namespace weft::dist {
namespace {

constexpr const char* kOp = "DataParallel";

void check_device(const World& world, const Tensor& tensor) {
  if (tensor.device() != world.device())
    fail(kOp, "the model has a tensor on ", tensor.device(), ", but this rank works on ", world.device());
}

// Collectives of different sizes would hang, or mix up their data.
void check_ranks_agree(const World& world, const std::vector<Tensor>& tensors, int64_t bucket_bytes) {
  std::string description = concat(bucket_bytes);
  for (const Tensor& tensor : tensors)
    description += concat(tensor.dtype(), tensor.sizes(), dense_strides_like(tensor.layout()), tensor.requires_grad());
  const auto hash = static_cast<int64_t>(std::hash<std::string>()(description));
  const Tensor all = world.all_gather(full({}, hash, {kInt64, world.device()}));
  if ((all != all[0]).any().item<bool>())
    fail(kOp, "the ranks differ in their tensors' shapes, dtypes or layouts, in what is frozen, or in bucket_bytes");
}

}  // namespace

class DataParallel::Sink final : public autograd::GradientSink {
 public:
  // A world of one leaves backward() as it is.
  Sink(const std::vector<Tensor>& parameters, const World& world, int64_t bucket_bytes)
      : GradientSink(kOp, world.size() == 1 ? std::vector<Tensor>() : parameters),
        parameters_(parameters),
        world_(world),
        bucket_bytes_(bucket_bytes),
        side_(Stream::side(world.device())) {}

  // Planned anew for each pass, so that freezing layers between steps needs no notice.
  std::vector<Bucket> buckets() const { return plan_buckets(parameters_, bucket_bytes_); }

  std::shared_ptr<Pass> begin_pass(const std::vector<size_t>& reached) override {
    if (is_paused) return nullptr;
    if (is_grad_enabled()) fail(kOp, "averaged gradients have no history; use grad() for create_graph");
    if (!open_pass_.expired())
      fail(kOp, "backward() reached the parameters inside another pass that does; use grad() or checkpoint()");
    for (const Tensor& parameter : parameters_) check_device(world_, parameter);
    auto pass = std::make_shared<Averaging>(world_.channel(), side_, parameters_, buckets(), reached);
    open_pass_ = pass;
    return pass;
  }

  bool is_paused = false;

 private:
  std::vector<Tensor> parameters_;
  World world_;
  int64_t bucket_bytes_;
  Stream side_;
  std::weak_ptr<Pass> open_pass_;
};

DataParallel::DataParallel(nn::Module& model, const World& world, const DataParallelOptions& options)
    : sink_(std::make_shared<Sink>(model.parameters(), world, options.bucket_bytes)) {
  if (options.bucket_bytes < 1) fail(kOp, "bucket_bytes must be positive, but is ", options.bucket_bytes);
  std::vector<Tensor> tensors = model.parameters();
  for (const Tensor& buffer : model.buffers()) tensors.push_back(buffer);
  for (const Tensor& tensor : tensors) check_device(world, tensor);
  if (world.size() == 1) return;
  check_ranks_agree(world, tensors, options.bucket_bytes);
  for (const Tensor& tensor : tensors) world.broadcast(tensor.detach());
}

DataParallel::NoSync::NoSync(std::shared_ptr<Sink> sink, bool pauses)
    : sink_(std::move(sink)), was_paused_(std::exchange(sink_->is_paused, sink_->is_paused || pauses)) {}

DataParallel::NoSync::~NoSync() { sink_->is_paused = was_paused_; }

std::vector<int64_t> DataParallel::bucket_sizes() const {
  std::vector<int64_t> sizes;
  for (const Bucket& bucket : sink_->buckets()) sizes.push_back(bucket.bytes());
  return sizes;
}

}  // namespace weft::dist
