#include "weft/optim/overlap.h"

#include <algorithm>

namespace weft::optim {

void for_each_overlap(List<TensorRef> tensors, const std::function<void(size_t, size_t)>& visit) {
  struct Start {
    const Storage* storage;
    int64_t offset;
    size_t position;

    auto operator<=>(const Start&) const = default;
  };
  std::vector<Start> starts;
  starts.reserve(tensors.size());
  for (const Tensor& tensor : tensors)
    starts.push_back({tensor.impl().storage.get(), tensor.layout().offset, starts.size()});
  std::ranges::sort(starts);
  for (auto first = starts.begin(); first != starts.end(); ++first) {
    const Tensor& one = tensors[first->position];
    for (auto next = first + 1;
         next != starts.end() && next->storage == first->storage && next->offset <= one.layout().end(); ++next) {
      const Tensor& other = tensors[next->position];
      if (one.is_same(other) || overlap(one.layout(), other.layout()))
        visit(std::min(first->position, next->position), std::max(first->position, next->position));
    }
  }
}

}  // namespace weft::optim
