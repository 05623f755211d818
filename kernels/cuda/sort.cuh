// Stable sorting and selection along dense rows, by radix. Elements are handled as their Bits. Positions travel with
// them: they come from an earlier kernel, or start as each element's place in its row.

namespace weft {

constexpr int kSortThreads = 256, kSortWarps = kSortThreads / 32, kDigits = 256;
// Of a tile of a long row.
constexpr int kTileItems = 16;

template <class Position>
int64 position_at(const Position* positions, int64 row_start, int64 place) {
  if constexpr (kIsPresent<Position>) return positions[row_start + place];
  return place;
}

// The sum of `value` over the block's earlier threads.
inline int sum_of_earlier_threads(int value) {
  __shared__ int warp_totals[kSortWarps];
  const int running = warp_running_sum(value);
  __syncthreads();
  if (threadIdx.x % 32 == 31) warp_totals[threadIdx.x / 32] = running;
  __syncthreads();
  int sum = running - value;
  for (int warp = 0; warp < threadIdx.x / 32; ++warp) sum += warp_totals[warp];
  return sum;
}

// Up to kItems elements per thread. Each warp holds a run of neighbours, which keeps ranking stable.
template <int kItems, class Bits, class Position>
struct SortTile {
  Bits values[kItems];
  Position positions[kItems];
  int count;

  static int place(int item) { return (threadIdx.x / 32 * kItems + item) * 32 + threadIdx.x % 32; }

  template <class Given>
  SortTile(const void* in, const Given* given, int64 row_start, int64 first, int count) : count(count) {
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      const bool is_real = place(item) < count;
      values[item] = is_real ? static_cast<const Bits*>(in)[row_start + first + place(item)] : 0;
      positions[item] = is_real ? position_at(given, row_start, first + place(item)) : 0;
    }
  }

  // Padding has the last digit, and so stays at the end.
  int digit(const SortOrder& order, int item, int shift) const {
    return place(item) < count ? order.key(values[item]) >> shift & (kDigits - 1) : kDigits - 1;
  }

  // Reorders the tile by one digit. Thread d gets the place where digit d starts.
  int sort_by_digit(const SortOrder& order, int shift) {
    __shared__ int counts[kSortWarps][kDigits];
    for (auto& of_warp : counts) of_warp[threadIdx.x] = 0;
    __syncthreads();
    int* mine = counts[threadIdx.x / 32];
    int ranks[kItems];
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      const int d = digit(order, item, shift);
      unsigned same = ~0U;
#pragma unroll
      for (int bit = 1; bit < kDigits; bit *= 2) same &= __ballot_sync(~0U, d & bit) ^ (d & bit ? 0 : ~0U);
      ranks[item] = mine[d] + __popc(same & lanes_below());
      __syncwarp();
      if ((same & lanes_below()) == 0) mine[d] += __popc(same);
      __syncwarp();
    }
    __syncthreads();
    int total = 0;
    for (const auto& of_warp : counts) total += of_warp[threadIdx.x];
    const int start = sum_of_earlier_threads(total);
    int next = start;
    for (auto& of_warp : counts) {
      const int in_warp = of_warp[threadIdx.x];
      of_warp[threadIdx.x] = next;
      next += in_warp;
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < kItems; ++item) ranks[item] += mine[digit(order, item, shift)];
    __shared__ Pack<unsigned char, (sizeof(Bits) > sizeof(Position) ? sizeof(Bits) : sizeof(Position))>
        staging[kSortThreads * kItems];
    move_to(ranks, values, reinterpret_cast<Bits*>(staging));
    move_to(ranks, positions, reinterpret_cast<Position*>(staging));
    return start;
  }

  template <class T>
  static void move_to(const int (&ranks)[kItems], T (&items)[kItems], T* staging) {
#pragma unroll
    for (int item = 0; item < kItems; ++item) staging[ranks[item]] = items[item];
    __syncthreads();
#pragma unroll
    for (int item = 0; item < kItems; ++item) items[item] = staging[place(item)];
    __syncthreads();
  }
};

// For short rows: each thread counts the elements that come before its own.
template <class Bits, class T, class Given>
void sort_by_counting(const SortShape& s, const T* in, const Given* given, T* out, int64* positions) {
  if (global_thread() >= s.rows * s.length) return;
  const int length = s.length, place = global_thread() % length;
  const int64 start = global_thread() - place;
  const Bits* row = reinterpret_cast<const Bits*>(in) + start;
  const Bits key = s.order.key(row[place]);
  int rank = 0;
  for (int other = 0; other < length; ++other)
    rank += other < place ? s.order.key(row[other]) <= key : s.order.key(row[other]) < key;
  out[start + rank] = in[start + place];
  positions[start + rank] = position_at(given, start, place);
}

// For rows that fit one block.
template <class Bits, int kItems, class T, class Given>
void sort_in_block(const SortShape& s, const T* in, const Given* given, T* out, int64* positions) {
  const int64 start = blockIdx.x * s.length;
  SortTile<kItems, Bits, unsigned short> tile(in, static_cast<const Absent*>(nullptr), start, 0, s.length);
  for (int shift = 0; shift < 8 * sizeof(Bits); shift += 8) tile.sort_by_digit(s.order, shift);
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    if (tile.place(item) >= tile.count) continue;
    reinterpret_cast<Bits*>(out)[start + tile.place(item)] = tile.values[item];
    positions[start + tile.place(item)] = position_at(given, start, tile.positions[item]);
  }
}

// A pass over long rows has three steps: this counts (row, digit, tile), a running sum adds the counts up, and
// distribute_by_digit moves the elements.
template <class Bits, class T>
void count_digits(const SortShape& s, const T* in, int* counts) {
  __shared__ int histogram[kDigits];
  histogram[threadIdx.x] = 0;
  __syncthreads();
  const int64 row = blockIdx.x / s.tiles, number = blockIdx.x % s.tiles, first = number * kSortThreads * kTileItems;
  const SortTile<kTileItems, Bits, int> tile(in, static_cast<const Absent*>(nullptr), row * s.length, first,
                                             min(s.length - first, int64{kSortThreads * kTileItems}));
#pragma unroll
  for (int item = 0; item < kTileItems; ++item) {
    if (tile.place(item) < tile.count) atomicAdd(&histogram[tile.digit(s.order, item, s.shift)], 1);
  }
  __syncthreads();
  counts[(row * kDigits + threadIdx.x) * s.tiles + number] = histogram[threadIdx.x];
}

template <class Bits, class Position, class T, class Given, class Stored>
void distribute_by_digit(const SortShape& s, const T* in, const Given* given, const int64* running_counts, T* out,
                         Stored* positions) {
  __shared__ int64 targets[kDigits];
  const int64 row = blockIdx.x / s.tiles, number = blockIdx.x % s.tiles, first = number * kSortThreads * kTileItems;
  const int64 entry = threadIdx.x * s.tiles + number;
  const int64 earlier = entry == 0 ? 0 : running_counts[row * kDigits * s.tiles + entry - 1];
  SortTile<kTileItems, Bits, Position> tile(in, given, row * s.length, first,
                                            min(s.length - first, int64{kSortThreads * kTileItems}));
  targets[threadIdx.x] = row * s.length + earlier - tile.sort_by_digit(s.order, s.shift);
  __syncthreads();
#pragma unroll
  for (int item = 0; item < kTileItems; ++item) {
    if (tile.place(item) >= tile.count) continue;
    const int64 target = targets[tile.digit(s.order, item, s.shift)] + tile.place(item);
    reinterpret_cast<Bits*>(out)[target] = tile.values[item];
    positions[target] = tile.positions[item];
  }
}

// Finishes one row that is sorted by its bits from s.shift up. Each thread looks through its run of ties.
template <class Bits, class T>
void order_ties(const SortShape& s, const T* in, const int64* given, int64* positions) {
  const int64 place = global_thread();
  if (place >= s.length) return;
  const auto key_at = [&](int64 at) { return s.order.key(reinterpret_cast<const Bits*>(in)[at]); };
  const Bits key = key_at(place);
  const auto ties = [&](int64 at) { return at >= 0 && at < s.length && (key_at(at) ^ key) >> s.shift == 0; };
  int64 target = place;
  for (int64 at = place - 1; ties(at); --at) target -= key_at(at) > key;
  for (int64 at = place + 1; ties(at); ++at) target += key_at(at) < key;
  positions[target] = given[place];
}

// Copies the `kept` elements of each tile that sort first, in their present order. The last tile takes the remainder.
template <class Bits, class T, class Given>
void select_first(const SortShape& s, const T* in, const Given* given, T* out, int64* positions) {
  __shared__ int histogram[kDigits], found_digit, found_wanted, warp_less[kSortWarps], warp_equal[kSortWarps];
  const int64 start = blockIdx.x / s.tiles * s.length, number = blockIdx.x % s.tiles,
              first = number * (s.length / s.tiles);
  const int count = number + 1 == s.tiles ? s.length - first : s.length / s.tiles;
  const Bits* tile = reinterpret_cast<const Bits*>(in) + start + first;

  // Digit by digit, find the last key that is kept, and how many of the elements that have it are wanted.
  Bits last = 0, known = 0;
  int wanted = s.kept;
  for (int shift = 8 * sizeof(Bits) - 8; shift >= 0; shift -= 8) {
    histogram[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (int place = threadIdx.x; place < count; place += kSortThreads) {
      const Bits key = s.order.key(tile[place]);
      if ((key & known) == last) atomicAdd(&histogram[key >> shift & (kDigits - 1)], 1);
    }
    __syncthreads();
    const int here = histogram[threadIdx.x], before = sum_of_earlier_threads(here);
    if (before < wanted && wanted <= before + here) {
      found_digit = threadIdx.x;
      found_wanted = wanted - before;
    }
    __syncthreads();
    last |= Bits(found_digit) << shift;
    known |= Bits(kDigits - 1) << shift;
    wanted = found_wanted;
  }

  const int warp = threadIdx.x / 32, share = (count + kSortThreads - 1) / kSortThreads * 32;
  int less = 0, equal = 0;
  const auto walk = [&](bool writes) {
    for (int place = warp * share + threadIdx.x % 32; place < (warp + 1) * share; place += 32) {
      const Bits key = place < count ? s.order.key(tile[place]) : 0;
      const bool is_less = place < count && key < last, is_equal = place < count && key == last;
      const unsigned lesser = __ballot_sync(~0U, is_less), equals = __ballot_sync(~0U, is_equal);
      const int equal_before = equal + __popc(equals & lanes_below());
      if (writes && (is_less || (is_equal && equal_before < wanted))) {
        const int64 target = blockIdx.x * s.kept + less + __popc(lesser & lanes_below()) + min(equal_before, wanted);
        out[target] = in[start + first + place];
        positions[target] = position_at(given, start, first + place);
      }
      less += __popc(lesser);
      equal += __popc(equals);
    }
  };
  walk(false);
  if (threadIdx.x % 32 == 0) {
    warp_less[warp] = less;
    warp_equal[warp] = equal;
  }
  __syncthreads();
  less = equal = 0;
  for (int earlier = 0; earlier < warp; ++earlier) {
    less += warp_less[earlier];
    equal += warp_equal[earlier];
  }
  walk(true);
}

}  // namespace weft
