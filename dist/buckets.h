#pragma once

#include <vector>

#include "weft/core/tensor.h"

namespace weft::dist {

// Gradients of one dtype that travel together, as one flat tensor.
struct Bucket {
  struct Entry {
    // Among the model's parameters.
    size_t position;
    // In elements.
    int64_t offset;
  };

  DType dtype;
  int64_t elements = 0;
  std::vector<Entry> entries;

  int64_t bytes() const { return elements * itemsize(dtype); }
};

// For the parameters that require a gradient, from last to first, which is about the order in which backward reaches
// them. A bucket closes once it has `bucket_bytes`.
std::vector<Bucket> plan_buckets(const std::vector<Tensor>& parameters, int64_t bucket_bytes);

}  // namespace weft::dist
