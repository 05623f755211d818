#include "weft/kernels/expr.h"

#include <algorithm>

#include "weft/core/error.h"

namespace weft::kernels {
namespace {

Program& program_of(const Expr& a, const Expr& b) {
  Program* program = a.program() != nullptr ? a.program() : b.program();
  if (program == nullptr) fail("Expr", "an operation needs at least one operand that is not a plain number");
  return *program;
}

DType common_type(const Expr& a, const Expr& b) {
  if (a.program() != nullptr && b.program() != nullptr) return promote_types(a.dtype(), b.dtype());
  if (a.program() == nullptr && b.program() != nullptr) return common_type(b, a);
  if (a.program() != nullptr && domain_of(a.dtype()) >= domain_of(b.dtype())) return a.dtype();
  const DType widest = promote_types(a.dtype(), b.dtype());
  if (is_complex(widest)) return a.dtype() == kFloat64 ? kComplex128 : kComplex64;
  return is_floating(widest) ? kFloat32 : std::min(widest, kInt32);
}

DType promote_into(int domain, DType dtype) {
  if (domain == kBools) return kBool;
  if (dtype == kBool) dtype = kInt32;
  return is_integer(dtype) && (domain & kIntegers) == 0 ? kFloat32 : dtype;
}

DType result_type(Op op, DType argument) {
  if (op >= Op::kEq && op <= Op::kLe) return kBool;
  if (op == Op::kReal || op == Op::kImag) return real_type(argument);
  return op == Op::kMakeComplex ? promote_types(argument, kComplex64) : argument;
}

Expr apply_in(DType common, Op op, const Expr& a, const Expr& b, bool unary) {
  Program& program = program_of(a, b);
  const DType dtype = promote_into(info(op).domain, common);
  if ((info(op).domain & domain_of(dtype)) == 0) fail(program.name, "is not defined for ", dtype);
  const int first = materialize(program, a, dtype).node();
  const int second = unary ? Node::kNone : materialize(program, b, dtype).node();
  return append(program, {op, result_type(op, dtype), {first, second, Node::kNone}});
}

Expr reduce(Op op, const Expr& x, int domain) {
  const Expr value = cast(x, promote_into(domain, x.dtype()));
  return append(*x.program(), {op, value.dtype(), {value.node(), Node::kNone, Node::kNone}});
}

Expr split_compound_reduction(Program& program, const Node& node) {
  const Expr x(program, node.args[0]);
  if (node.op == Op::kSumExp) return sum(apply(Op::kExp, x - exp_shift(x)));
  if (node.op == Op::kArgMax) {
    const Expr position(program, node.args[1]);
    const Expr wins = is_floating(x.dtype()) ? (x == amax(x)) | (x != x) : x == amax(x);
    return amin(where(wins, position, identity_of(Op::kMin, position.dtype())));
  }
  const int64_t count = reduced_count(program.sizes, program.reduced);
  const Expr deviation = x - sum(x) / append(program, {.op = Op::kConstant, .dtype = x.dtype(), .value = count});
  return sum(deviation * deviation);
}

Program rebuild(const Program& source, bool split_compounds) {
  std::vector<bool> live(source.nodes.size());
  for (size_t i = live.size(); i-- > 0;) {
    live[i] = live[i] || is_write(source.nodes[i].op);
    for (const int arg : source.nodes[i].args) {
      if (live[i] && arg != Node::kNone) live[arg] = true;
    }
  }
  Program result{source.name, source.sizes, source.reduced};
  std::vector<int> renumbered(live.size());
  for (size_t i = 0; i < live.size(); ++i) {
    if (!live[i]) continue;
    Node node = with_copied_args(source.nodes[i], renumbered);
    if (node.access != Node::kNone) node.access = add_access(result, source.accesses[node.access]);
    const bool split = split_compounds && is_reduction(node.op) && node.op >= Op::kSquaredDeviations;
    renumbered[i] = (split ? split_compound_reduction(result, node) : append(result, node)).node();
  }
  return result;
}

}  // namespace

Expr append(Program& program, const Node& node) {
  const auto position = static_cast<size_t>(std::ranges::find(program.nodes, node) - program.nodes.begin());
  if (position == program.nodes.size()) program.nodes.push_back(node);
  return {program, static_cast<int>(position)};
}

Expr materialize(Program& program, const Expr& x, DType dtype) {
  if (x.dtype() == dtype && x.program() != nullptr) return x;
  // Storage types convert only to and from their compute types, which keeps the CPU's set of loops small.
  if (x.program() == nullptr) {
    return materialize(
        program, append(program, {.op = Op::kLiteral, .dtype = compute_type(dtype), .value = x.literal()}), dtype);
  }
  const Node node = program.nodes[x.node()];
  if (node.op == Op::kCast && program.nodes[node.args[0]].dtype == dtype && node.dtype == compute_type(dtype)) {
    return {program, node.args[0]};
  }
  DType next = compute_type(dtype);
  if (next == x.dtype()) next = dtype;
  if (compute_type(x.dtype()) != x.dtype()) next = compute_type(x.dtype());
  return materialize(program, append(program, {Op::kCast, next, {x.node(), Node::kNone, Node::kNone}}), dtype);
}

Expr cast(const Expr& x, DType dtype) {
  Program& program = program_of(x, x);
  return materialize(program, materialize(program, x, dtype), compute_type(dtype));
}

Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  Program& program = program_of(condition, condition);
  const DType dtype = common_type(a, b);
  if (const Node test = program.nodes[condition.node()]; test.op == Op::kLiteral)
    return materialize(program, test.value.to<bool>() ? a : b, dtype);
  return append(program, {Op::kWhere,
                          dtype,
                          {cast(condition, kBool).node(), materialize(program, a, dtype).node(),
                           materialize(program, b, dtype).node()}});
}

Expr require(const Expr& value, const Expr& ok, const Expr& limit, const char* message) {
  Program& program = program_of(value, value);
  return append(program, {.op = Op::kRequire,
                          .dtype = kInt64,
                          .args = {cast(value, kInt64).node(), ok.node(), materialize(program, limit, kInt64).node()},
                          .op_name = program.name,
                          .message = message});
}

Expr checked_index(const Expr& index, const Expr& size, bool wrap_negative) {
  const Expr wrapped = wrap_negative ? where((index < 0) & (index >= -size), index + size, index) : index;
  return require(wrapped, (wrapped >= 0) & (wrapped < size), size, "index {} is out of range for size {}");
}

Expr apply(Op op, const Expr& x) { return apply_in(x.dtype(), op, x, x, true); }
Expr apply(Op op, const Expr& a, const Expr& b) { return apply_in(common_type(a, b), op, a, b, false); }

Expr operator-(const Expr& x) { return apply(Op::kNeg, x); }
Expr operator+(const Expr& a, const Expr& b) { return apply(Op::kAdd, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return apply(Op::kSub, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return apply(Op::kMul, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return apply(Op::kDiv, a, b); }
Expr operator==(const Expr& a, const Expr& b) { return apply(Op::kEq, a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return apply(Op::kNe, a, b); }
Expr operator<(const Expr& a, const Expr& b) { return apply(Op::kLt, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::kLe, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator!(const Expr& x) { return apply(Op::kLogicalNot, x); }
Expr operator&(const Expr& a, const Expr& b) {
  return apply(common_type(a, b) == kBool ? Op::kLogicalAnd : Op::kBitAnd, a, b);
}
Expr operator|(const Expr& a, const Expr& b) {
  return apply(common_type(a, b) == kBool ? Op::kLogicalOr : Op::kBitOr, a, b);
}
Expr operator^(const Expr& a, const Expr& b) { return apply(common_type(a, b) == kBool ? Op::kNe : Op::kBitXor, a, b); }
Expr operator>>(const Expr& a, const Expr& count) { return apply(Op::kShiftRight, a, count); }

Expr sum(const Expr& x) { return reduce(Op::kSum, x, kIntegers); }
Expr prod(const Expr& x) { return reduce(Op::kProd, x, kIntegers); }
Expr amax(const Expr& x) { return reduce(Op::kMax, x, kIntegers); }
Expr amin(const Expr& x) { return reduce(Op::kMin, x, kIntegers); }
Expr squared_deviations(const Expr& x) { return reduce(Op::kSquaredDeviations, x, kReals); }
Expr sum_exp(const Expr& x) { return reduce(Op::kSumExp, x, kReals); }

Expr exp_shift(const Expr& x) { return where(apply(Op::kAbs, amax(x)) == kInfinity, 0, amax(x)); }

Expr argmax(const Expr& x, const Expr& position) {
  const Expr value = cast(x, promote_into(kIntegers, x.dtype()));
  return append(*x.program(), {Op::kArgMax, position.dtype(), {value.node(), position.node(), Node::kNone}});
}

Program without_dead_code(const Program& program) { return rebuild(program, false); }
Program split_compound_reductions(const Program& program) { return rebuild(program, true); }

}  // namespace weft::kernels
