#pragma once

// Random values inside a Formula whose first scalar is the result of Generator::reserve() for the iteration space.

#include "weft/kernels/builder.h"

namespace weft::kernels {

// 64 bits for each element.
inline Expr draw_bits(Builder& b) {
  return random_bits(b.scalar(0, kInt64) + b.flat_index(all_dims(b.sizes().size())));
}

// Uniform in [0, 1), with no more bits than `dtype` holds, so that it never rounds up to 1.
inline Expr draw_uniform(Builder& b, DType dtype) {
  const int bits = dtype == kFloat64 ? 53 : dtype == kFloat32 ? 24 : dtype == kFloat16 ? 11 : 8;
  return unit_fraction(draw_bits(b), 64 - bits, bits, compute_type(dtype));
}

}  // namespace weft::kernels
