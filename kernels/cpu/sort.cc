#include "weft/kernels/sort.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/cpu/parallel.h"

namespace weft::kernels::cpu {
namespace {

template <class Bits>
using Entries = std::span<std::pair<Bits, int64_t>>;

constexpr size_t kDigits = 256;
// Up to this many entries are put in order by insertion.
constexpr int64_t kFew = 48;

// Puts `entry` among the first `count`, which are in order, overwriting the one after them.
template <class Bits>
void insert(Entries<Bits> entries, size_t count, std::pair<Bits, int64_t> entry) {
  for (; count > 0 && entries[count - 1].first > entry.first; --count) entries[count] = entries[count - 1];
  entries[count] = entry;
}

// Fills `best` with the row's first elements in sorted order. Most of a long row costs one comparison.
template <class Bits>
void keep_first(Entries<Bits> best, std::span<const Bits> row, SortOrder order) {
  for (size_t i = 0; i < row.size(); ++i) {
    const Bits key = order.key(row[i]);
    if (i < best.size() || key < best.back().first) insert(best, std::min(i, best.size() - 1), {key, i});
  }
}

// Moves the entries to `to` in the stable order of one byte of their keys, and returns where each digit ends.
template <class Bits>
std::array<size_t, kDigits> distribute(Entries<Bits> from, Entries<Bits> to, size_t shift) {
  std::array<size_t, kDigits> places{};
  for (const auto& entry : from) ++places[entry.first >> shift & (kDigits - 1)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
  for (const auto& entry : from) to[places[entry.first >> shift & (kDigits - 1)]++] = entry;
  return places;
}

// A stable sort. Short keys go from their lowest byte up. Long keys and long rows go from the highest bit that
// differs down, which gives parts that fit the cache, can be shared between threads, and soon need no more passes.
template <class Bits>
void radix_sort(Entries<Bits> entries, Entries<Bits> spare) {
  if (entries.size() <= kFew) {
    for (size_t next = 1; next < entries.size(); ++next) insert(entries, next, entries[next]);
    return;
  }
  Bits differing = 0;
  for (const auto& entry : entries) differing |= entry.first ^ entries[0].first;
  const size_t bits = std::bit_width(differing);
  if (bits <= 8 || (bits <= 32 && entries.size() <= 1 << 15)) {
    Entries<Bits> from = entries, to = spare;
    for (size_t shift = 0; shift < bits; shift += 8, std::swap(from, to)) distribute(from, to, shift);
    if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
    return;
  }
  const std::array<size_t, kDigits> ends = distribute(entries, spare, bits - 8);
  parallel_for(kDigits, static_cast<int64_t>(entries.size() / kDigits), [&](size_t first, size_t last) {
    for (size_t digit = first; digit < last; ++digit) {
      const size_t start = digit == 0 ? 0 : ends[digit - 1];
      const Entries<Bits> part = spare.subspan(start, ends[digit] - start), home = entries.subspan(start, part.size());
      radix_sort(part, home);
      std::ranges::copy(part, home.begin());
    }
  });
}

template <class Bits>
std::unique_ptr<Executable> prepare_for(const Signature& signature) {
  const SortOrder order = sort_order(signature.inputs[0].dtype, signature.attributes[0] != 0);
  const int64_t rows = signature.inputs[0].sizes()[0], length = signature.inputs[0].sizes()[1],
                kept = signature.outputs[0].sizes()[1];
  return executable_from([=](const Launch& launch) {
    parallel_for(rows, 32 * length, [&](int64_t first, int64_t last) {
      Storage memory(kCpu, 2 * length * sizeof(std::pair<Bits, int64_t>));
      const Entries<Bits> entries(reinterpret_cast<std::pair<Bits, int64_t>*>(memory.use_on({})), length),
          spare(entries.data() + length, length);
      for (int64_t row = first; row < last; ++row) {
        const Bits* in = launch.operand<Bits>(0) + row * length;
        if (kept <= kFew) {
          keep_first(entries.first(kept), std::span(in, length), order);
        } else {
          for (int64_t i = 0; i < length; ++i) entries[i] = {order.key(in[i]), i};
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

constexpr PerDevice kSort(
    "sort",
    [](const Signature& signature) {
      switch (itemsize(signature.inputs[0].dtype)) {
        case 1: return prepare_for<uint8_t>(signature);
        case 2: return prepare_for<uint16_t>(signature);
        case 4: return prepare_for<uint32_t>(signature);
        default: return prepare_for<uint64_t>(signature);
      }
    },
    nullptr);

}  // namespace

SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending) {
  const Shape sizes = rows.sizes().with(1, kept);
  SortedRows sorted{allocate("sort", sizes, rows.dtype(), kCpu), allocate("sort", sizes, kInt64, kCpu)};
  submit({kSort, {rows}, {sorted.values, sorted.positions}, {descending}});
  return sorted;
}

}  // namespace weft::kernels::cpu
