#pragma once

#include <map>
#include <string>

#include "weft/kernels/cuda/geometry.h"
#include "weft/kernels/cuda/parameters.h"

namespace weft::kernels::cuda {

// Writes the part of a kernel that finds each thread's elements. Sizes and strides become parameters, so tensors of
// any size share a kernel; only strides of 0 and 1 are written into it.
class Indexing {
 public:
  Indexing(const Program& program, const Geometry& geometry, Parameters& parameters);

  // Defines `split` and `kept_block`; the thread's `kept` index, its `swept_thread` number and `kept_valid`, its
  // count of lanes that are in range; and `kept_offset[access]`. With Geometry::parts it opens the loop over a
  // thread's rows, whose last `turn`, 0, is the row with the number of its `part`.
  std::string locate_kept();
  // Opens the scope of one step of the sweep, and defines `valid[slot]` and `offset[access][slot]` in it.
  // Going backward starts on what was written or read last, which the L2 cache may still hold.
  std::string open_sweep(bool goes_backward = false);

  std::string lane_stride(int access) { return stride(geometry_.inner_axis(), access); }
  const std::string& splits() const { return splits_; }

 private:
  std::string stride(const Axis& axis, int access);
  std::string locate_slots();
  std::string index_parameter(int64_t value);
  // Defines `<prefix>0`, `<prefix>1`... as the coordinates of `index`, and returns the lanes in range there.
  std::string decompose(std::string& code, const Axes& axes, std::string_view prefix, std::string_view index,
                        bool has_lanes);
  std::string offset_in(const Axes& axes, std::string_view prefix, int access);

  const Program& program_;
  const Geometry& geometry_;
  Parameters& parameters_;
  std::string splits_, kept_count_, step_;
  std::map<std::pair<const Axis*, int>, std::string> strides_;
};

}  // namespace weft::kernels::cuda
