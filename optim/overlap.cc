#include "weft/optim/overlap.h"

#include <algorithm>

#include "weft/core/tensor_factory.h"

namespace weft::optim {

void for_each_overlap(List<TensorRef> tensors, const std::function<void(size_t, size_t)>& visit) {
  // Memory is compared by address, which finds wrappers too. A storage that has none yet can overlap only itself.
  struct Start {
    const Storage* unplaced;
    uintptr_t byte;
    size_t position;

    auto operator<=>(const Start&) const = default;
  };
  const auto byte_at = [](const Tensor& tensor, int64_t offset) {
    return tensor.impl().storage->address() + offset * itemsize(tensor.dtype());
  };
  std::vector<Start> starts;
  starts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    const Storage* storage = tensor.impl().storage.get();
    starts.push_back(
        {storage->has_memory() ? nullptr : storage, byte_at(tensor, tensor.layout().offset), starts.size()});
  }
  std::ranges::sort(starts);
  for (auto first = starts.begin(); first != starts.end(); ++first) {
    const Tensor& one = tensors[first->position];
    const uintptr_t end = byte_at(one, one.layout().end());
    for (auto next = first + 1; next != starts.end() && next->unplaced == first->unplaced && next->byte <= end;
         ++next) {
      const Tensor& other = tensors[next->position];
      if (one.is_same(other) || overlap(one, other))
        visit(std::min(first->position, next->position), std::max(first->position, next->position));
    }
  }
}

}  // namespace weft::optim
