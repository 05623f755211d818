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
// This many fit in the L2 cache.
constexpr size_t kCachedEntries = 1 << 15;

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

template <class Bits>
void insertion_sort(Entries<Bits> entries) {
  for (size_t next = 1; next < entries.size(); ++next) {
    if (entries[next - 1].first > entries[next].first) insert(entries, next, entries[next]);
  }
}

// Moves the entries to `to` in the stable order of one digit of their keys. `ends` has a zero for each value of the
// digit, a power of two in all, and is left with the place where each ends.
template <class Bits, class Counts>
void distribute(Entries<Bits> from, Entries<Bits> to, size_t shift, Counts& ends) {
  const size_t mask = ends.size() - 1;
  for (const auto& entry : from) ++ends[entry.first >> shift & mask];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), typename Counts::value_type{0});
  for (const auto& entry : from) to[ends[entry.first >> shift & mask]++] = entry;
}

template <class Bits>
Entries<Bits> radix_sort(Entries<Bits> entries, Entries<Bits> spare);

// Sorts part [start, end) of `entries` in place.
template <class Bits>
void sort_part(Entries<Bits> entries, Entries<Bits> spare, size_t start, size_t end) {
  const Entries<Bits> part = entries.subspan(start, end - start);
  const Entries<Bits> sorted = radix_sort(part, spare.subspan(start, part.size()));
  if (sorted.data() != part.data()) std::ranges::copy(sorted, part.begin());
}

// A stable sort, which returns the one of its arguments that holds the result. Short keys go from their lowest byte
// up. Long keys and long rows go from the highest bit that differs down, which soon needs no more passes.
template <class Bits>
Entries<Bits> radix_sort(Entries<Bits> entries, Entries<Bits> spare) {
  if (entries.size() <= kFew) {
    insertion_sort(entries);
    return entries;
  }
  Bits differing = 0;
  for (const auto& entry : entries) differing |= entry.first ^ entries[0].first;
  const size_t bits = std::bit_width(differing);
  if (bits <= 8 || (bits <= 32 && entries.size() <= kCachedEntries)) {
    for (size_t shift = 0; shift < bits; shift += 8, std::swap(entries, spare)) {
      std::array<size_t, kDigits> ends{};
      distribute(entries, spare, shift, ends);
    }
    return entries;
  }
  if (entries.size() <= kCachedEntries) {
    // With a value of the digit for each entry, most are then in place.
    const size_t width = std::bit_width(entries.size());
    std::vector<uint16_t> ends(size_t{1} << width);
    distribute(entries, spare, bits - width, ends);
    for (size_t start = 0; const size_t end : ends) {
      if (end - start > kFew) sort_part(spare, entries, start, end);
      start = end;
    }
    insertion_sort(spare);
    return spare;
  }
  std::array<size_t, kDigits> ends{};
  distribute(entries, spare, bits - 8, ends);
  parallel_for(kDigits, static_cast<int64_t>(entries.size() / kDigits), [&](size_t first, size_t last) {
    for (size_t digit = first; digit < last; ++digit)
      sort_part(spare, entries, digit == 0 ? 0 : ends[digit - 1], ends[digit]);
  });
  return spare;
}

// Each team of rows has its own part of the workspace.
template <class Bits>
class Sort final : public Executable {
 public:
  explicit Sort(const Signature& signature)
      : order_(sort_order(signature.inputs[0].dtype, signature.attributes[0] != 0)),
        rows_(signature.inputs[0].sizes()[0]),
        length_(signature.inputs[0].sizes()[1]),
        kept_(signature.outputs[0].sizes()[1]),
        teams_(std::min<int64_t>(rows_, get_num_threads())),
        team_entries_(kept_ <= kFew ? 2 * kFew : 2 * length_) {}

  size_t workspace_bytes() const override { return teams_ * team_entries_ * sizeof(Entry); }

  void launch(const Launch& launch) const override {
    parallel_for(teams_, 32 * length_ * rows_ / teams_, [&](int64_t first, int64_t last) {
      const Entries<Bits> scratch(static_cast<Entry*>(launch.workspace) + first * team_entries_, team_entries_);
      for (int64_t row = rows_ * first / teams_; row < rows_ * last / teams_; ++row) {
        const std::span in(launch.operand<const Bits>(0) + row * length_, length_);
        Bits* values = launch.operand<Bits>(1) + row * kept_;
        int64_t* positions = launch.operand<int64_t>(2) + row * kept_;
        for (const auto& [key, position] : sorted(in, scratch).first(kept_)) {
          *positions++ = position;
          *values++ = in[position];
        }
      }
    });
  }

 private:
  using Entry = Entries<Bits>::value_type;

  Entries<Bits> sorted(std::span<const Bits> row, Entries<Bits> scratch) const {
    if (kept_ <= kFew) {
      keep_first(scratch.first(kept_), row, order_);
      return scratch;
    }
    const SortOrder order = order_;
    for (size_t i = 0; i < row.size(); ++i) scratch[i] = {order.key(row[i]), i};
    return radix_sort(scratch.first(row.size()), scratch.last(row.size()));
  }

  SortOrder order_;
  int64_t rows_, length_, kept_, teams_, team_entries_;
};

constexpr PerDevice kSort(
    "sort",
    [](const Signature& signature) -> std::unique_ptr<Executable> {
      switch (itemsize(signature.inputs[0].dtype)) {
        case 1: return std::make_unique<Sort<uint8_t>>(signature);
        case 2: return std::make_unique<Sort<uint16_t>>(signature);
        case 4: return std::make_unique<Sort<uint32_t>>(signature);
        default: return std::make_unique<Sort<uint64_t>>(signature);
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
