#pragma once

// What convolution's back ends share. Its three passes are one relation between three tensors, each solved for a
// different one, and so each pass's gradients are the other two.

#include <array>
#include <functional>

#include "weft/core/primitive.h"
#include "weft/nn/conv.h"

namespace weft::nn {

enum ConvRole : uint8_t { kImage, kFilter, kResponse };

// Indexed by ConvRole.
template <class T>
using ByRole = std::array<T, 3>;

// For each unknown, the other two.
inline constexpr ByRole<std::array<ConvRole, 2>> kGivenRoles = {
    {{kFilter, kResponse}, {kImage, kResponse}, {kImage, kFilter}}};

// An instruction's inputs are the two given tensors, in role order, and its output is the unknown one.
struct ConvProblem {
  static std::array<int64_t, 8> attributes(ConvRole unknown, const ConvOptions& o) {
    return {unknown, o.stride.h, o.stride.w, o.padding.h, o.padding.w, o.dilation.h, o.dilation.w, o.groups};
  }

  explicit ConvProblem(const Signature& signature) : unknown(static_cast<ConvRole>(signature.attributes[0])) {
    const std::vector<int64_t>& a = signature.attributes;
    options = {{a[1], a[2]}, {a[3], a[4]}, {a[5], a[6]}, a[7]};
    for (size_t role = 0, input = 0; role < operands.size(); ++role) {
      positions[role] = role == unknown ? 2 : input++;
      operands[role] = role == unknown ? signature.outputs[0] : signature.inputs[positions[role]];
    }
    dtype = operands[0].dtype;
  }

  ConvRole unknown;
  ConvOptions options;
  DType dtype;
  ByRole<OperandSpec> operands;
  // In Launch::data.
  ByRole<size_t> positions;
};

// Writes tensors[unknown], off the tape.
void compute_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options);
// The tensor in role `unknown`, of these sizes, from the other two, on the tape. `bias` is (channels, 1, 1) or
// undefined.
Tensor solve_conv(ConvRole unknown, const Shape& sizes, ByRole<Tensor> tensors, const ConvOptions& options,
                  const Tensor& bias = {});

// Calls `solve` on copies of the tensors with this dtype and these strides, or on those themselves that have them.
void solve_arranged(ConvRole unknown, const ByRole<Tensor>& tensors, DType dtype, const ByRole<Shape>& strides,
                    const std::function<void(const ByRole<Tensor>&)>& solve);
void submit_conv(const Primitive& primitive, ConvRole unknown, const ByRole<Tensor>& tensors,
                 const ConvOptions& options);

namespace cpu {
// For channels-last operands.
std::unique_ptr<Executable> prepare_onednn_conv(const Signature& signature);
}  // namespace cpu

namespace cuda {
// For operands with library_strides().
std::unique_ptr<Executable> prepare_cudnn_conv(const Signature& signature);
}  // namespace cuda

// Channels-last, which tensor cores want, except in float64, for which cuDNN lacks it.
inline Shape library_strides(const Shape& sizes, DType dtype) {
  return dtype == kFloat64 ? contiguous_strides(sizes) : channels_last_strides(sizes);
}

// A faster way for depthwise convolutions, and small ones in float64, which writes tensors[unknown].
bool is_direct_conv(const ByRole<Tensor>& tensors, const ConvOptions& options);
void direct_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options);

// A faster way for a GPU's first layer, which writes tensors[unknown].
bool is_thin_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options);
void thin_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options);

// Writes tensors[unknown] as a matrix product of unfolded windows, for dtypes that the libraries lack.
void conv_by_unfolding(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options);

}  // namespace weft::nn
