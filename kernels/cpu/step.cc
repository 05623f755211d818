#include "weft/kernels/cpu/step.h"

#include <cstring>

#include "weft/core/fault.h"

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

Grid dense(void* data, Extent extent, const Frame& frame) {
  return {data, (extent & kRows) != 0 ? frame.cols_of(extent) : 0, (extent & kCols) != 0 ? 1 : 0};
}

void move_tile(const Step& step, const Frame& frame, Grid to, Grid from) {
  step.move(to, from, frame.rows_of(step.extent), frame.cols_of(step.extent));
}

// Calls visit(element in the operand or null, element in the dense tile, count) for each run that has one position.
template <class Visit>
void for_each_run(const Step& step, const Frame& frame, void* tile, const void* positions, const Visit& visit) {
  const int64_t item = itemsize(step.dtype), rows = frame.rows_of(step.extent), cols = frame.cols_of(step.extent);
  const int64_t run = (step.in_extent & kCols) != 0 ? 1 : cols;
  const int64_t positions_per_row = dense(nullptr, step.in_extent, frame).row_stride;
  std::byte* first = tile_in_operand(step, frame);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; col += run) {
      const int64_t position = static_cast<const int64_t*>(positions)[row * positions_per_row + col];
      const int64_t offset = row * step.row_stride + col * step.col_stride + position * step.granule;
      visit(position < 0 ? nullptr : first + offset * item, static_cast<std::byte*>(tile) + (row * cols + col) * item, run);
    }
  }
}

std::byte* shared_totals(const Step& step, const Frame& frame, int64_t split) {
  return static_cast<std::byte*>(frame.launch.workspace) + step.shared +
         (frame.chunk * step.splits + split) * step.shared_bytes;
}

}  // namespace

void run_fill(const Step& step, Frame& frame) {
  void* out = claim_scratch(step, frame);
  step.value.write(step.dtype, out);
  if (step.extent != 0) step.move({out, 0, 1}, {out, 0, 0}, 1, frame.count_of(step.extent));
}

void run_scalar(const Step& step, Frame& frame) {
  frame.launch.scalars[step.value.to<int>()].write(step.dtype, claim_scratch(step, frame));
}

void run_index(const Step& step, Frame& frame) {
  step.index(claim_scratch(step, frame), frame.offsets[step.access], step.row_stride, step.col_stride,
             frame.rows_of(step.extent), frame.cols_of(step.extent));
}

void run_load(const Step& step, Frame& frame) {
  std::byte* elements = tile_in_operand(step, frame);
  if (is_dense_in_operand(step, frame)) {
    frame.values[step.out] = elements;
  } else {
    move_tile(step, frame, dense(claim_scratch(step, frame), step.extent, frame), {elements, step.row_stride, step.col_stride});
  }
}

void run_spread(const Step& step, Frame& frame) {
  void* out = claim_scratch(step, frame);
  void* in = frame.values[step.in[0]];
  if (step.in_extent == 0) return step.move({out, 0, 1}, {in, 0, 0}, 1, frame.count_of(step.extent));
  move_tile(step, frame, dense(out, step.extent, frame), dense(in, step.in_extent, frame));
}

void run_map(const Step& step, Frame& frame) {
  const bool direct = step.operand != Step::kNone && is_dense_in_operand(step, frame);
  void** values = frame.values;
  values[step.out] = direct ? tile_in_operand(step, frame) : frame.scratch + step.scratch;
  step.map(values[step.out], values[step.in[0]], values[step.in[1]], values[step.in[2]], frame.count_of(step.extent));
}

void run_require(const Step& step, Frame& frame) {
  const int64_t count = frame.count_of(step.extent);
  const auto* values = static_cast<const int64_t*>(frame.values[step.in[0]]);
  const auto* ok = static_cast<const char*>(frame.values[step.in[1]]);
  if (const auto* bad = static_cast<const char*>(std::memchr(ok, 0, count))) {
    const auto* limits = static_cast<const int64_t*>(frame.values[step.in[2]]);
    throw_fault({step.op_name, step.message, values[bad - ok], limits[bad - ok]});
  }
  std::memcpy(claim_scratch(step, frame), values, count * sizeof(int64_t));
}

void run_store(const Step& step, Frame& frame) {
  std::byte* elements = tile_in_operand(step, frame);
  void* value = frame.values[step.in[0]];
  if (!is_dense_in_operand(step, frame)) {
    move_tile(step, frame, {elements, step.row_stride, step.col_stride}, dense(value, step.extent, frame));
  } else if (value != elements) {
    std::memcpy(elements, value, frame.count_of(step.extent) * itemsize(step.dtype));
  }
}

void run_gather(const Step& step, Frame& frame) {
  for_each_run(step, frame, claim_scratch(step, frame), frame.values[step.in[0]], [&](void* source, void* out, int64_t run) {
    if (source == nullptr) {
      std::memset(out, 0, run * itemsize(step.dtype));
    } else if (run == 1 && itemsize(step.dtype) == 4) {
      std::memcpy(out, source, 4);
    } else {
      step.move({out, 0, 1}, {source, 0, step.col_stride}, 1, run);
    }
  });
}

void run_scatter(const Step& step, Frame& frame) {
  for_each_run(step, frame, frame.values[step.in[0]], frame.values[step.in[1]], [&](void* target, void* value, int64_t run) {
    if (target != nullptr) step.move({target, 0, step.col_stride}, {value, 0, 1}, 1, run);
  });
}

void run_fold(const Step& step, Frame& frame) {
  step.fold(frame.values[step.in[1]], frame.values[step.in[0]], frame.rows, frame.cols);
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
