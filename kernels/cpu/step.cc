#include "weft/kernels/cpu/step.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "weft/core/fault.h"
#include "weft/kernels/schedule.h"

namespace weft::kernels::cpu {
namespace {

void* claim_scratch(const Step& step, Frame& frame) { return frame.values[step.out] = frame.scratch + step.scratch; }

std::byte* tile_in_operand(const Step& step, const Frame& frame) {
  return static_cast<std::byte*>(frame.launch.data[step.operand]) + frame.offsets[step.access] * itemsize(step.dtype);
}

bool is_dense_in_operand(const Step& step, const Frame& frame) {
  const int64_t cols = frame.cols_of(step.extent);
  return (cols == 1 || step.col_stride == 1) && (frame.rows_of(step.extent) == 1 || step.row_stride == cols);
}

void* claim_result(const Step& step, Frame& frame) {
  const bool is_direct = step.operand != Step::kNone && is_dense_in_operand(step, frame);
  return is_direct ? frame.values[step.out] = tile_in_operand(step, frame) : claim_scratch(step, frame);
}

Grid dense(void* data, Extent extent, const Frame& frame) {
  return {data, (extent & kRows) != 0 ? frame.cols_of(extent) : 0, (extent & kCols) != 0 ? 1 : 0};
}

void move_tile(const Step& step, const Frame& frame, Grid to, Grid from) {
  step.move(to, from, frame.rows_of(step.extent), frame.cols_of(step.extent));
}

void fill(const Step& step, Frame& frame, const Scalar& value) {
  void* out = claim_scratch(step, frame);
  value.write(step.dtype, out);
  step.move({out, 0, 1}, {out, 0, 0}, 1, frame.count_of(step.extent));
}

void pick(const Step& step, const Frame& frame, void* tile, void* positions) {
  step.pick(tile, {tile_in_operand(step, frame), step.row_stride, step.col_stride},
            dense(positions, step.in_extent, frame), step.granule, frame.rows_of(step.extent),
            frame.cols_of(step.extent));
}

std::byte* shared_totals(const Step& step, const Frame& frame, int64_t split) {
  return static_cast<std::byte*>(frame.launch.workspace) + step.shared +
         (frame.chunk * step.splits + split) * step.shared_bytes;
}

}  // namespace

void run_fill(const Step& step, Frame& frame) { fill(step, frame, step.value); }

void run_scalar(const Step& step, Frame& frame) { fill(step, frame, frame.launch.scalars[step.value.to<int>()]); }

void run_index(const Step& step, Frame& frame) {
  step.index(claim_scratch(step, frame), frame.offsets[step.access], step.row_stride, step.col_stride,
             frame.rows_of(step.extent), frame.cols_of(step.extent));
}

void run_load(const Step& step, Frame& frame) {
  std::byte* elements = tile_in_operand(step, frame);
  if (is_dense_in_operand(step, frame)) {
    frame.values[step.out] = elements;
  } else {
    move_tile(step, frame, dense(claim_scratch(step, frame), step.extent, frame),
              {elements, step.row_stride, step.col_stride});
  }
}

void run_spread(const Step& step, Frame& frame) {
  void* out = claim_scratch(step, frame);
  void* in = frame.values[step.in[0]];
  if (step.in_extent == 0) return step.move({out, 0, 1}, {in, 0, 0}, 1, frame.count_of(step.extent));
  move_tile(step, frame, dense(out, step.extent, frame), dense(in, step.in_extent, frame));
}

void run_map_by_row(const Step& step, Frame& frame) {
  auto* out = static_cast<std::byte*>(claim_result(step, frame));
  const auto argument = [&](int i, int64_t row) {
    const Grid grid = dense(frame.values[step.in[i]], step.in_extents[i], frame);
    return static_cast<std::byte*>(grid.data) + row * grid.row_stride * step.in_bytes;
  };
  for (int64_t row = 0; row < frame.rows_of(step.extent); ++row) {
    step.map(out + row * frame.cols * itemsize(step.dtype), argument(0, row), argument(1, row), nullptr, frame.cols);
  }
}

void run_map(const Step& step, Frame& frame) {
  void** values = frame.values;
  step.map(claim_result(step, frame), values[step.in[0]], values[step.in[1]], values[step.in[2]],
           frame.count_of(step.extent));
}

void run_chain(const Step& step, Frame& frame) {
  const std::span links(&step + 1, step.links);
  for (const Step& link : links) claim_result(link, frame);
  void* const* values = frame.values;
  // Each link prefetches its share of a later strip, since a processor has room for few requests at once.
  constexpr int64_t kShareUnit = kCacheLineBytes / sizeof(float);
  const int64_t share = step.prefetched.empty() ? 0 : ceil_div(kStripElements / kShareUnit, step.links) * kShareUnit;
  for (int64_t done = 0, count = frame.count_of(kWholeTile); done < count; done += kStripElements) {
    const auto strip = [&](int value, int advance) { return static_cast<std::byte*>(values[value]) + done * advance; };
    for (int64_t ahead = 2 * kStripElements; const Step& link : links) {
      for (const auto& [value, advance] : step.prefetched) {
        for (int64_t byte = ahead * advance; byte < (ahead + share) * advance; byte += kCacheLineBytes)
          __builtin_prefetch(strip(value, advance) + byte);
      }
      ahead += share;
      link.map(strip(link.out, link.out_advance), strip(link.in[0], link.in_advances[0]),
               strip(link.in[1], link.in_advances[1]), strip(link.in[2], link.in_advances[2]),
               std::min(kStripElements, count - done));
    }
  }
}

void run_require(const Step& step, Frame& frame) {
  const int64_t count = frame.count_of(step.extent);
  const auto* values = static_cast<const int64_t*>(frame.values[step.in[0]]);
  const auto* ok = static_cast<const char*>(frame.values[step.in[1]]);
  if (const auto* bad = static_cast<const char*>(std::memchr(ok, 0, count))) {
    const auto* limits = static_cast<const int64_t*>(frame.values[step.in[2]]);
    throw_fault({step.op_name, step.message, values[bad - ok], limits[bad - ok]});
  }
}

void run_store(const Step& step, Frame& frame) {
  std::byte* elements = tile_in_operand(step, frame);
  void* value = frame.values[step.in[0]];
  // On some processors, memcpy is several times slower between addresses that lie differently in their cache lines.
  const bool is_skewed = (reinterpret_cast<uintptr_t>(elements) - reinterpret_cast<uintptr_t>(value)) % 64 != 0;
  if (!is_dense_in_operand(step, frame)) {
    move_tile(step, frame, {elements, step.row_stride, step.col_stride}, dense(value, step.extent, frame));
  } else if (is_skewed) {
    step.move({elements, 0, 1}, {value, 0, 1}, 1, frame.count_of(step.extent));
  } else if (value != elements) {
    std::memcpy(elements, value, frame.count_of(step.extent) * itemsize(step.dtype));
  }
}

void run_gather(const Step& step, Frame& frame) {
  const int64_t position = *static_cast<const int64_t*>(frame.values[step.in[0]]);
  if (frame.count_of(step.in_extent) == 1 && position >= 0 && is_dense_in_operand(step, frame)) {
    frame.values[step.out] = tile_in_operand(step, frame) + position * step.granule * itemsize(step.dtype);
    return;
  }
  pick(step, frame, claim_scratch(step, frame), frame.values[step.in[0]]);
}

void run_scatter(const Step& step, Frame& frame) {
  pick(step, frame, frame.values[step.in[0]], frame.values[step.in[1]]);
}

void run_fold(const Step& step, Frame& frame) {
  const int64_t rows = step.extent == 0 ? 1 : frame.rows,
                cols = step.extent == 0 ? frame.rows * frame.cols : frame.cols;
  step.fold(frame.values[step.in[1]], frame.values[step.in[0]], rows, cols);
}

void run_share(const Step& step, Frame& frame) {
  std::memcpy(shared_totals(step, frame, frame.split), frame.values[step.in[0]],
              frame.count_of(step.extent) * itemsize(step.dtype));
}

void run_merge(const Step& step, Frame& frame) {
  for (int64_t split = 0; split < step.splits; ++split) {
    step.fold(frame.values[step.in[0]], shared_totals(step, frame, split), 1, frame.count_of(step.extent));
  }
}

}  // namespace weft::kernels::cpu
