#pragma once

#include <array>

#include "weft/core/primitive.h"
#include "weft/nn/pool_math.h"

namespace weft::nn {

// A pooling instruction. Inputs: the values and any given choices. Outputs: the values and any new choices. All are
// dense and 4-d, with their channels all first or all last.
struct PoolProblem {
  static std::array<int64_t, 11> attributes(PoolPass pass, const PoolWindow& w, bool is_channels_last) {
    return {static_cast<int64_t>(pass),
            is_channels_last,
            w.counts_padding,
            w.down.size,
            w.down.stride,
            w.down.padding,
            w.down.dilation,
            w.across.size,
            w.across.stride,
            w.across.padding,
            w.across.dilation};
  }

  explicit PoolProblem(const Signature& signature) : pass(static_cast<PoolPass>(signature.attributes[0])) {
    const auto a = [&](int i) { return static_cast<int>(signature.attributes[i]); };
    window = {{a(3), a(4), a(5), a(6)}, {a(7), a(8), a(9), a(10)}, a(2) != 0};
    const Shape &from = signature.inputs[0].sizes(), &to = signature.outputs[0].sizes();
    const Shape &full = is_transposed(pass) ? to : from, &pooled = is_transposed(pass) ? from : to;
    // With channels first, each channel is an image of its own.
    const int64_t channels = a(1) != 0 ? full[1] : 1;
    shape = {full[0] * full[1] / channels, static_cast<int>(full[2]),   static_cast<int>(full[3]),
             static_cast<int>(pooled[2]),  static_cast<int>(pooled[3]), static_cast<int>(channels)};
    alignment = signature.inputs[0].alignment;
  }

  static DType choice_type(const PoolWindow& w) { return w.down.size * w.across.size <= 256 ? kUInt8 : kInt32; }

  // Whether `lanes` channels always move as one Pack.
  bool packs(int lanes) const { return shape.channels % lanes == 0 && alignment == kMaxAlignment; }

  PoolPass pass;
  PoolWindow window;
  PoolShape shape;
  int alignment;
};

namespace cpu {
// For float32 and float64.
std::unique_ptr<Executable> prepare_pool(const Signature& signature);
}  // namespace cpu

namespace cuda {
std::unique_ptr<Executable> prepare_pool(const Signature& signature);
}

}  // namespace weft::nn
