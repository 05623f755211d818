#include "weft/io/dataset.h"

#include "weft/core/random_bits.h"
#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"
#include "weft/io/tensor_bytes.h"
#include "weft/ops/indexing.h"

namespace weft::io::detail {
namespace {

constexpr const char* kOp = "dataset";

int64_t checked_size(int64_t size) {
  if (size < 0) fail(kOp, "the size must not be negative, but is ", size);
  return size;
}

// Calls a user's function for the sample, or the batch, that starts with `index`.
template <class Key>
std::vector<Tensor> fetch(const Fetch<Key>& function, std::type_identity_t<Key> key, uint64_t seed, int64_t index) {
  const Generator::State before = Generator::global().state();
  std::vector<int64_t> draws;
  const RepeatedDraws listing(draws);
  std::vector<Tensor> fields = function(key, Generator(splitmix64(seed + index)));

  // Other threads move the global generator too, so look for this thread's draws in the stretch that it has covered.
  const uint64_t start = splitmix64(before.seed) + before.offset;
  const Generator::State after = Generator::global().state();
  const uint64_t covered = after.seed == before.seed && after.offset > before.offset ? after.offset - before.offset : 0;
  if (std::ranges::any_of(draws, [&](uint64_t draw) { return draw - start < covered; })) {
    fail(kOp, "sample ", index, " drew from the global generator, so the run could not be repeated; take a ",
         "`const Generator&` as the function's second argument, and pass that to the random ops");
  }
  if (!std::ranges::all_of(fields, &Tensor::defined)) fail(kOp, "sample ", index, " has an undefined tensor");
  return fields;
}

void copy_into_row(const Tensor& batch, int64_t row, const Tensor& sample) {
  if (batch.device().is_cuda()) {
    batch[row].copy_(sample);
  } else {
    // Samples are often so small that submitting an op would cost more than the copy.
    read_bytes(sample.contiguous(), static_cast<std::byte*>(batch.data_ptr()) + row * bytes_of(sample));
  }
}

std::vector<Tensor> stack_samples(const Fetch<int64_t>& sample, const std::vector<int64_t>& indices, uint64_t seed) {
  const auto count = static_cast<int64_t>(indices.size());
  std::vector<Tensor> batch;
  for (int64_t row = 0; row < count; ++row) {
    const std::vector<Tensor> fields = fetch(sample, indices[row], seed, indices[row]);
    for (size_t i = 0; i < fields.size(); ++i) {
      const Tensor& field = fields[i];
      const Shape sizes = Shape{count} + field.sizes();
      if (row == 0) batch.push_back(allocate(kOp, sizes, field.dtype(), field.device()));
      if (batch[i].sizes() != sizes || batch[i].dtype() != field.dtype() || batch[i].device() != field.device()) {
        const auto describe = [](const Tensor& x) { return concat(x.dtype(), ' ', x.sizes(), " on ", x.device()); };
        fail(kOp, "field ", i, " is ", describe(field), " in sample ", indices[row], ", but ", describe(batch[i][0]),
             " in sample ", indices[0], "; batched_dataset can pad samples that differ");
      }
      copy_into_row(batch[i], row, field);
    }
  }
  return batch;
}

}  // namespace

BatchSource source_of_tensors(std::vector<Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    existing_dim(kOp, tensor, 0);
    check_same_device(kOp, tensors[0], tensor);
    if (tensor.size(0) != tensors[0].size(0))
      fail(kOp, "shapes ", tensors[0].sizes(), " and ", tensor.sizes(), " differ in their number of rows");
  }
  const Tensor first = tensors[0];
  return {first.size(0), first.device(), [tensors = std::move(tensors)](const Tensor& indices, uint64_t /*seed*/) {
            std::vector<Tensor> batch;
            for (const Tensor& tensor : tensors) batch.push_back(index_select(tensor, 0, indices));
            return batch;
          }};
}

BatchSource source_of_samples(int64_t size, Fetch<int64_t> sample) {
  return {checked_size(size), kCpu, [sample = std::move(sample)](const Tensor& indices, uint64_t seed) {
            return stack_samples(sample, indices.to_vector<int64_t>(), seed);
          }};
}

BatchSource source_of_batches(int64_t size, Fetch<const std::vector<int64_t>&> batch) {
  return {checked_size(size), kCpu, [batch = std::move(batch)](const Tensor& indices, uint64_t seed) {
            const std::vector<int64_t> list = indices.to_vector<int64_t>();
            return fetch(batch, list, seed, list[0]);
          }};
}

}  // namespace weft::io::detail
