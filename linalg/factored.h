#pragma once

// LU as a step of other functions, which have checked their arguments.

#include "weft/linalg/lu.h"
#include "weft/linalg/matrices.h"

namespace weft::linalg {

// The factors of matrices of any shape, without history.
LuFactorsAndInfo factors_of(const char* op, const Tensor& a, bool pivot = true);

// A^-1 b or A^-H b, without history.
Tensor solution_from(const char* op, const LuFactors& factors, const Tensor& b, bool adjoint);

// Square matrices with their factors, as a backward function keeps them.
class SavedFactors {
 public:
  SavedFactors(const Tensor& a, const LuFactors& factors) : a_(a), lu_(factors.lu), pivots_(factors.pivots) {}

  Tensor a() const { return *a_; }
  LuFactors factors() const { return {*lu_, *pivots_}; }

 private:
  Saved a_, lu_, pivots_;
};

// solution_from() as a function of `a` and `b`, whose derivatives of every order use the same factors.
Tensor solve_factored(const char* op, const Tensor& a, const LuFactors& factors, const Tensor& b, bool adjoint);

}  // namespace weft::linalg
