#pragma once

#include <array>
#include <vector>

#include "weft/core/scalar.h"
#include "weft/core/shape.h"
#include "weft/kernels/op.h"

namespace weft::kernels {

// A linear map from the iteration space to an operand's elements, or to plain integers.
struct Access {
  static constexpr int kNoOperand = -1;

  // The position in Launch::data.
  int operand = kNoOperand;
  DType dtype = kInt64;
  // Of the operand's first element, in bytes.
  int alignment = 0;
  // One per dimension of the iteration space. They may be negative.
  Shape strides;
  int64_t offset = 0;
  // A gather or scatter adds this times a computed position.
  int64_t granule = 0;
  // Whether the elements are bools at eight to a byte, which only a GPU takes, and only with the bit_lanes() needed.
  bool is_bits = false;

  friend bool operator==(const Access&, const Access&) = default;
};

// One operation of a Program. `access` is a position in Program::accesses.
struct Node {
  static constexpr int kNone = -1;

  Op op;
  DType dtype;
  // Earlier nodes.
  std::array<int, 3> args = {kNone, kNone, kNone};
  int access = kNone;
  // A literal's or constant's value, or a scalar's position in Launch::scalars.
  Scalar value = {};
  // What kRequire reports.
  const char* op_name = nullptr;
  const char* message = nullptr;

  friend bool operator==(const Node&, const Node&) = default;
};

// The work of one fused kernel, for either device: at each point of an iteration space, load values, compute and
// store. A reduction combines a value over the reduced dimensions, and later nodes may use its result.
struct Program {
  // The op's, for errors and profilers.
  const char* name = "";
  Shape sizes;
  // Also the dimensions along which a scatter may hit one element twice.
  DimMask reduced = 0;
  std::vector<Access> accesses;
  std::vector<Node> nodes;
};

// Whether there is anything to write.
bool does_work(const Program& program);
// Of kRequire nodes.
int64_t count_checks(const Program& program);
// The access's position, after adding it if it is new.
int add_access(Program& program, const Access& access);

// `node` for another program, in which node i of its own is copies[i].
Node with_copied_args(Node node, const std::vector<int>& copies);
// Whether the node's access has an element of its own at every point, with no gaps between them.
bool is_dense(const Program& program, const Node& node);

// The value of a reduction over nothing.
Scalar identity_of(Op reduction, DType dtype);

}  // namespace weft::kernels
