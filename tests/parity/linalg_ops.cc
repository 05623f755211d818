#include "weft/tests/parity/ops.h"

namespace weft::testing {
namespace {

using namespace linalg;

Tensors listed(const LuFactors& factors) { return {factors.lu, factors.pivots}; }
Tensors listed(const Plu& factors) { return {factors.p, factors.l, factors.u}; }
Tensors listed(const SignAndLog& parts) { return {parts.sign, parts.logabsdet}; }

// For a flag that files may leave out.
bool unless_denied(const Arguments& a, const std::string& name) try {
  return a.flag(name);
} catch (const Json::out_of_range&) {
  return true;
}

}  // namespace

OpTable linalg_ops() {
  // clang-format off
  return {
      CALL(det), CALL(slogdet), CALL(inv), CALL(svdvals),
      CALL(lu, unless_denied(a, "pivot")),
      CALL(lu_factor, unless_denied(a, "pivot")),
      CALL(lu_solve, a.tensor("pivots"), a.tensor("B"), {a.flag("left"), a.flag("adjoint")}),
      CALL(solve, a.tensor("B"), unless_denied(a, "left")),
      CALL(solve_triangular, a.tensor("B"), {a.flag("upper"), a.flag("left"), a.flag("unitriangular")}),
      CALL(cholesky, a.flag("upper")),
      CALL(eigvalsh, a.text("UPLO") == "U" ? Triangle::kUpper : Triangle::kLower),
      CALL(vector_norm, a.real("ord"), a.shape("dim"), a.flag("keepdim")),
  };
  // clang-format on
}

}  // namespace weft::testing
