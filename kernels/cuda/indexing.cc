#include "weft/kernels/cuda/indexing.h"

#include <bit>
#include <format>

namespace weft::kernels::cuda {
namespace {

// The bits of tile.cuh's Divisor (Granlund and Montgomery, 1994).
int64_t divisor_bits(int64_t size) {
  if (size < 1 || size >> 31 != 0) return 0;  // Nothing is divided by it, or indices are wide.
  const int shift = std::bit_width(static_cast<uint64_t>(size - 1));
  return int64_t{shift} << 32 | ((((int64_t{1} << shift) - size) << 32) / size + 1);
}

}  // namespace

Indexing::Indexing(const Program& program, const Geometry& geometry, Parameters& parameters)
    : program_(program),
      geometry_(geometry),
      parameters_(parameters),
      splits_(index_parameter(geometry.splits)),
      kept_count_(index_parameter(geometry.kept_count)) {}

std::string Indexing::index_parameter(int64_t value) { return parameters_.fixed("Index", value); }

std::string Indexing::stride(const Axis& axis, int access) {
  const int64_t value = axis.strides[access];
  if (value == 0 || value == 1) return std::to_string(value);
  std::string& name = strides_[{&axis, access}];
  if (name.empty()) name = index_parameter(value);
  return name;
}

std::string Indexing::decompose(std::string& code, const Axes& axes, std::string_view prefix, std::string_view index,
                                bool has_lanes) {
  const int lanes = has_lanes ? geometry_.lanes : 1;
  code += std::format("Index {}0 = {};\n", prefix, index);
  for (size_t axis = 0; axis + 1 < axes.size(); ++axis) {
    const int64_t size = std::max<int64_t>(ceil_div(axes[axis].size, axis == 0 ? lanes : 1), 1);
    const std::string size_name = index_parameter(size), divisor = parameters_.fixed("Divisor", divisor_bits(size));
    code += std::format("Index {0}{2} = quotient({0}{1}, {3}, {4});\n{0}{1} -= {0}{2} * {3};\n", prefix, axis, axis + 1,
                        size_name, divisor);
  }
  if (lanes > 1) code += std::format("{}0 *= {};\n", prefix, lanes);
  if (!has_lanes || !geometry_.is_ragged) return std::to_string(lanes);
  return std::format("int(min(Index({}), {} - {}0))", lanes, index_parameter(axes[0].size), prefix);
}

std::string Indexing::offset_in(const Axes& axes, std::string_view prefix, int access) {
  std::string terms;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].strides[access] != 0) terms += std::format(" + {}{} * {}", prefix, axis, stride(axes[axis], access));
  }
  return terms;
}

std::string Indexing::locate_kept() {
  const Geometry& g = geometry_;
  std::string code;
  if (g.kept_count == 1) {
    code += "const Index split = block, kept_block = 0;\n";
  } else if (g.splits == 1) {
    code += "const Index split = 0, kept_block = block;\n";
  } else {
    code += std::format("const Index split = block / {0}, kept_block = block % {0};\n",
                        parameters_.fixed("unsigned", g.kept_blocks()));
  }
  code += g.space.swept_is_inner
              ? std::format("const int kept_thread = threadIdx.x / {0}, swept_thread = threadIdx.x % {0};\n",
                            g.swept_threads)
              : std::format("const int kept_thread = threadIdx.x % {0}, swept_thread = threadIdx.x / {0};\n",
                            g.kept_threads);
  code += std::format("const Index {} = kept_block * {} + {};\n", g.parts > 0 ? "part" : "kept", g.kept_threads,
                      g.kept_threads > 1 ? "kept_thread" : "0");
  if (g.parts > 0) {
    const std::string parts = index_parameter(g.parts);
    code += std::format(
        "for (Index turn = {0}; turn >= 0; --turn) {{\nconst Index kept = part < {1} ? part + turn * {1} : {2};\n",
        index_parameter(ceil_div(g.kept_count, g.parts) - 1), parts, kept_count_);
  }
  const std::string lanes = decompose(code, g.space.kept, "k", "kept", !g.space.swept_is_inner);
  code += std::format("const int kept_valid = {} ? {} : 0;\n",
                      g.kept_threads > 1 || g.parts > 0 ? "kept < " + kept_count_ : "true", lanes);
  code += "const Index kept_offset[] = {";
  for (int access = 0; access < std::ssize(program_.accesses); ++access) {
    const Access& memory = program_.accesses[access];
    code += memory.offset != 0 || memory.operand == Access::kNoOperand ? index_parameter(memory.offset) : "0";
    code += offset_in(g.space.kept, "k", access) + ", ";
  }
  return code + "};\n";
}

std::string Indexing::open_sweep(bool goes_backward) {
  const Geometry& g = geometry_;
  const int step = g.swept_threads * g.slots;
  if (step_.empty()) step_ = locate_slots();
  if (g.is_resident) return std::format("{{\nconst Index first = split * {};\n", step) + step_;
  const std::string last = index_parameter((ceil_div(g.swept_count, step) - 1) * step);
  return std::format("for (Index done = split * {0}; done <= {1}; done += {2} * {0}) {{\nconst Index first = {3};\n",
                     step, last, splits_, goes_backward ? last + " - done" : "done") +
         step_ + "if (valid[0] == 0) continue;\n";
}

std::string Indexing::locate_slots() {
  const Geometry& g = geometry_;
  const std::string count = index_parameter(g.swept_count);
  std::string code;
  code += std::format("int valid[{0}];\nIndex offset[{1}][{0}];\nEACH({0}, 1) {{\n", g.slots, program_.accesses.size());
  code += g.has_adjacent_slots ? std::format("const Index swept = first + swept_thread * {} + u;\n", g.slots)
                               : std::format("const Index swept = first + u * {} + swept_thread;\n", g.swept_threads);
  const std::string lanes = decompose(code, g.space.swept, "s", "swept", g.space.swept_is_inner);
  code += std::format("valid[u] = swept < {} && kept_valid > 0 ? {} : 0;\n", count,
                      g.space.swept_is_inner ? lanes : "kept_valid");
  for (int access = 0; access < std::ssize(program_.accesses); ++access) {
    code += std::format("offset[{0}][u] = kept_offset[{0}]{1};\n", access, offset_in(g.space.swept, "s", access));
  }
  return code + "}\n";
}

}  // namespace weft::kernels::cuda
