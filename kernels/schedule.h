#pragma once

// The analysis that both devices' back ends share: how to walk a program's iteration space, and in how many passes.

#include <vector>

#include "weft/kernels/program.h"

namespace weft::kernels {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// One or more dimensions that every access walks as one.
struct Axis {
  int64_t size = 1;
  // One per access.
  std::vector<int64_t> strides;
};

// Innermost first, and never empty.
using Axes = std::vector<Axis>;

// The iteration space as two nests. A worker takes some kept indices and sweeps the rest for each of them, so
// reductions run over the swept axes, and a value that is constant along them is computed once.
struct Space {
  Axes kept, swept;
  // Which nest has the axis along which memory is contiguous.
  bool swept_is_inner = true;
};

// The reduced dimensions are swept.
Space reduction_space(const Program& program);
// Every dimension is swept.
Space flat_space(const Program& program);
// The axis of a flat space along which some input is contiguous, if that is not the innermost; otherwise 0.
int transposed_axis(const Program& program, const Space& flat);

// The access that moves the most memory.
int leading_access(const Program& program);
bool has_reduction(const Program& program);
bool has_scatter(const Program& program);

// Whether each node's value changes along one axis, or along any of several.
std::vector<bool> varies_along(const Program& program, const Axis& axis, bool is_kept);
std::vector<bool> varies_along(const Program& program, const Axes& axes, bool is_kept);

struct Passes {
  // For each sweep, the reductions that it computes and, in the last, the writes that differ along swept axes.
  std::vector<std::vector<int>> sweeps;
  // The other writes, which follow the last sweep.
  std::vector<int> kept_writes;
  // Whether each node is computed inside a sweep.
  std::vector<bool> is_swept;
};

Passes plan_passes(const Program& program, const Space& space);

// Whether each node is a float32 value that only smooth arithmetic takes, and that is then rounded to a half type.
std::vector<bool> ends_as_half(const Program& program);

// Whether the sweep with these roots computes each node, or reads it from outside.
std::vector<bool> used_in_sweep(const Program& program, const Passes& passes, const std::vector<int>& roots);
// The bytes that it loads at each point.
int64_t swept_bytes(const Program& program, const Passes& passes, const std::vector<int>& roots);

// For two sweeps over operands that do not overlap. Moves a write into the first, if reading it back costs the second
// less than computing it again. Returns the program for the second, with the same numbering.
Program store_early(const Program& program, Passes& passes);

}  // namespace weft::kernels
