#include "weft/kernels/sort.h"

#include <algorithm>
#include <numeric>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/cpu/parallel.h"

namespace weft::kernels::cpu {
namespace {

template <class Bits>
using Entries = std::vector<std::pair<Bits, int64_t>>;

// Least significant byte first, which is stable and, past a few hundred elements, faster than comparing.
template <class Bits>
void radix_sort(Entries<Bits>& entries, Entries<Bits>& spare) {
  spare.resize(entries.size());
  for (size_t shift = 0; shift < 8 * sizeof(Bits); shift += 8) {
    std::array<size_t, 256> places{};
    for (const auto& entry : entries) ++places[entry.first >> shift & 255];
    if (places[entries[0].first >> shift & 255] == entries.size()) continue;
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const auto& entry : entries) spare[places[entry.first >> shift & 255]++] = entry;
    entries.swap(spare);
  }
}

template <class Bits>
std::unique_ptr<Executable> prepare_for(const Signature& signature) {
  const SortOrder order = sort_order(signature.inputs[0].dtype, signature.attributes[0] != 0);
  const int64_t rows = signature.inputs[0].sizes()[0], length = signature.inputs[0].sizes()[1], kept = signature.outputs[0].sizes()[1];
  return executable_from([=](const Launch& launch) {
    parallel_for(rows, 32 * length, [&](int64_t first, int64_t last) {
      Entries<Bits> entries(length), spare;
      for (int64_t row = first; row < last; ++row) {
        const Bits* in = launch.operand<Bits>(0) + row * length;
        for (int64_t i = 0; i < length; ++i) entries[i] = {order.key(in[i]), i};
        if (kept * 32 <= length) {
          std::partial_sort(entries.begin(), entries.begin() + kept, entries.end());
        } else if (length < 64) {
          std::sort(entries.begin(), entries.end());
        } else {
          radix_sort(entries, spare);
        }
        for (int64_t i = 0; i < kept; ++i) {
          launch.operand<Bits>(1)[row * kept + i] = in[entries[i].second];
          launch.operand<int64_t>(2)[row * kept + i] = entries[i].second;
        }
      }
    });
  });
}

constexpr PerDevice kSort("sort", [](const Signature& signature) {
  switch (itemsize(signature.inputs[0].dtype)) {
    case 1: return prepare_for<uint8_t>(signature);
    case 2: return prepare_for<uint16_t>(signature);
    case 4: return prepare_for<uint32_t>(signature);
    default: return prepare_for<uint64_t>(signature);
  }
}, nullptr);

}  // namespace

SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending) {
  const Shape sizes = rows.sizes().with(1, kept);
  SortedRows sorted{allocate("sort", sizes, rows.dtype(), kCpu), allocate("sort", sizes, kInt64, kCpu)};
  submit({kSort, {rows}, {sorted.values, sorted.positions}, {descending}});
  return sorted;
}

}  // namespace weft::kernels::cpu
