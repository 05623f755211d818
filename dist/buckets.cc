#include "weft/dist/buckets.h"

#include <algorithm>

#include "weft/core/primitive.h"

namespace weft::dist {

std::vector<Bucket> plan_buckets(const std::vector<Tensor>& parameters, int64_t bucket_bytes) {
  std::vector<Bucket> buckets;
  for (size_t position = parameters.size(); position-- > 0;) {
    const Tensor& parameter = parameters[position];
    if (!parameter.requires_grad()) continue;
    const DType dtype = parameter.dtype();
    auto bucket = std::ranges::find_if(
        buckets, [&](const Bucket& open) { return open.dtype == dtype && open.bytes() < bucket_bytes; });
    if (bucket == buckets.end()) bucket = buckets.insert(bucket, {.dtype = dtype});
    bucket->entries.push_back({position, bucket->elements});
    // Every gradient stays aligned, for the optimizer's vector loads.
    const int64_t step = kMaxAlignment / itemsize(dtype);
    bucket->elements += (parameter.numel() + step - 1) / step * step;
  }
  // With several dtypes, the first to open need not be the first to fill.
  std::ranges::sort(buckets, std::greater(), [](const Bucket& bucket) { return bucket.entries.back().position; });
  return buckets;
}

}  // namespace weft::dist
