#include "weft/tests/parity/ops.h"

namespace weft::testing {
namespace {

VarianceOptions variance_options(const Arguments& a) {
  return {a.has("correction") ? a.real("correction") : 1, a.flag("keepdim")};
}

// PyTorch also takes a list of shifts, with a list of dimensions or with none.
Tensor roll_each(Tensor x, const Shape& shifts, const Shape& dims) {
  for (int i = 0; i < shifts.size(); ++i) x = roll(x, shifts[i], dims.empty() ? std::nullopt : std::optional(dims[i]));
  return x;
}

#define BINARY(op) OP(#op, op(a.operand("input"), a.operand("other")))
#define REDUCTION(op) CALL(op, a.shape("dim"), a.flag("keepdim"))
// To PyTorch's any, all and squeeze, an empty list means no dimension. To Weft it always means every one.
#define TEST_REDUCTION(op) \
  OP(#op, a.is_empty_list("dim") ? a.input().to(kBool) : op(a.input(), a.shape("dim"), a.flag("keepdim")))

}  // namespace

OpTable tensor_ops() {
  // clang-format off
  return {
      CALL(abs), CALL(neg), CALL(sign), CALL(exp), CALL(expm1), CALL(log), CALL(log1p),
      CALL(log2), CALL(sqrt), CALL(rsqrt), CALL(reciprocal), CALL(square), CALL(sin), CALL(cos),
      CALL(tan), CALL(asin), CALL(acos), CALL(atan), CALL(sinh), CALL(cosh), CALL(tanh),
      CALL(sigmoid), CALL(erf), CALL(lgamma), CALL(floor), CALL(ceil), CALL(round), CALL(trunc),
      CALL(conj), CALL(real), CALL(imag), CALL(angle), CALL(isnan), CALL(isinf), CALL(isfinite),
      CALL(logical_not), CALL(trace),
      BINARY(add), BINARY(sub), BINARY(mul), BINARY(div), BINARY(pow), BINARY(atan2),
      BINARY(maximum), BINARY(minimum), BINARY(remainder), BINARY(eq), BINARY(ne), BINARY(lt),
      BINARY(le), BINARY(gt), BINARY(ge), BINARY(logical_and), BINARY(logical_or),
      REDUCTION(sum), REDUCTION(mean), REDUCTION(prod), REDUCTION(amax),
      REDUCTION(amin), TEST_REDUCTION(any), TEST_REDUCTION(all), REDUCTION(logsumexp),
      CALL(clamp, a.optional_operand("min"), a.optional_operand("max")),
      OP("where", where(a.tensor("condition"), a.operand("input"), a.operand("other"))),
      CALL(masked_fill, a.tensor("mask"), a.operand("value")),
      CALL(lerp, a.operand("end"), a.operand("weight")),
      CALL(argmax, a.optional_integer("dim"), a.flag("keepdim")),
      CALL(argmin, a.optional_integer("dim"), a.flag("keepdim")),
      CALL(var, a.shape("dim"), variance_options(a)),
      OP("std", stddev(a.input(), a.shape("dim"), variance_options(a))),
      CALL(cumsum, a.integer("dim")),
      CALL(softmax, a.integer("dim")),
      CALL(log_softmax, a.integer("dim")),
      CALL(sort, a.integer("dim"), a.flag("descending")),
      CALL(topk, a.integer("k"), a.integer("dim"), a.flag("largest")),
      CALL(reshape, a.shape("shape")),
      CALL(expand, a.shape("shape")),
      CALL(permute, a.shape("dims")),
      CALL(flip, a.shape("dims")),
      CALL(repeat, a.shape("dims")),
      CALL(transpose, a.integer("dim0"), a.integer("dim1")),
      CALL(unsqueeze, a.integer("dim")),
      OP("squeeze", a.is_empty_list("dim") ? a.input() : squeeze(a.input(), a.shape("dim"))),
      CALL(flatten, a.integer("start_dim"), a.integer("end_dim")),
      CALL(narrow, a.integer("dim"), a.integer("start"), a.integer("length")),
      CALL(select, a.integer("dim"), a.integer("index")),
      CALL(slice, a.integer("dim"), a.optional_integer("start"), a.optional_integer("end"), a.integer("step")),
      OP("cat", cat(a.tensors("input"), a.integer("dim"))),
      OP("stack", stack(a.tensors("input"), a.integer("dim"))),
      CALL(chunk, a.integer("chunks"), a.integer("dim")),
      OP("roll", roll_each(a.input(), a.shape("shifts"), a.shape("dims"))),
      CALL(triu, a.integer("diagonal")),
      CALL(tril, a.integer("diagonal")),
      CALL(diagonal, a.integer("offset"), a.integer("dim1"), a.integer("dim2")),
      CALL(diag_embed, a.integer("offset"), a.integer("dim1"), a.integer("dim2")),
      CALL(gather, a.integer("dim"), a.tensor("index")),
      CALL(index_select, a.integer("dim"), a.tensor("index")),
      CALL(scatter_add, a.integer("dim"), a.tensor("index"), a.tensor("src")),
      CALL(index_add, a.integer("dim"), a.tensor("index"), a.tensor("source"), a.scalar("alpha")),
      CALL(matmul, a.tensor("other")),
      CALL(outer, a.tensor("other")),
  };
  // clang-format on
}

}  // namespace weft::testing
