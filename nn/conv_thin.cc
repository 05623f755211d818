// With one or three channels, as in a first layer, cuDNN's tensor-core kernels spend most of their time on padding.
// A short window is unfolded, which costs less memory than the response, and leaves one plain product. For a longer
// one, each stride-by-stride cell of pixels becomes one pixel with more channels, which leaves a convolution of
// stride 1.

#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/kernels/matmul.h"
#include "weft/kernels/schedule.h"
#include "weft/nn/conv_problem.h"

namespace weft::nn {
namespace {

using kernels::Expr;

constexpr int64_t kLongestWindow = 32, kLeastPixels = 1 << 14;
// Rows of half-precision matrices must be a multiple of this for tensor cores.
constexpr int64_t kRowMultiple = 8;

// From (N, C, H, W) to (N, y, x, window), with each window in channels-last order and padded with zeros. Attributes:
// ConvProblem's, then the window's height and width.
constexpr kernels::Formula kUnfold("unfold", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const Shape &sizes = b.input(0).sizes(), &strides = b.input(0).strides();
  const auto quotient = [](const Expr& x, int64_t divisor) { return apply(kernels::Op::kFloorQuotient, x, divisor); };
  const auto constant = [&](int64_t value) { return b.constant(value, kInt32); };
  const Expr tap = b.index(3), pixel = quotient(tap, sizes[1]), i = quotient(pixel, b.attribute(9));
  const Expr y = b.index({0, b.attribute(1), 0, 0}, -b.attribute(3)) + i * b.attribute(5);
  const Expr x = b.index({0, 0, b.attribute(2), 0}, -b.attribute(4)) + (pixel - i * b.attribute(9)) * b.attribute(6);
  const Expr is_inside =
      (i < b.attribute(8)) & (y >= 0) & (y < constant(sizes[2])) & (x >= 0) & (x < constant(sizes[3]));
  const Expr position =
      (tap - pixel * sizes[1]) * constant(strides[1]) + y * constant(strides[2]) + x * constant(strides[3]);
  b.store(0, b.gather(0, {strides[0], 0, 0, 0}, where(is_inside, position, -1), 1));
});

int64_t window_length(const Tensor& filter) { return filter.numel() / filter.size(0); }

// (N, y, x, window).
Tensor windows_of(const Tensor& image, Pair size, Pair count, const ConvOptions& options) {
  const int64_t width = kernels::ceil_div(image.size(1) * size.h * size.w, kRowMultiple) * kRowMultiple;
  Tensor rows = allocate("conv2d", {image.size(0), count.h, count.w, width}, image.dtype(), image.device());
  const Shape attributes = Shape(ConvProblem::attributes(kImage, options)) + Shape{size.h, size.w};
  submit({kUnfold, {image}, {rows}, {attributes.begin(), attributes.end()}});
  return rows;
}

// One row per window, as a batch of one matrix.
Tensor unfolded(const Tensor& image, const Tensor& filter, Pair count, const ConvOptions& options) {
  const Tensor rows = windows_of(image, {filter.size(2), filter.size(3)}, count, options);
  return alias(rows, {{1, rows.numel() / rows.size(3), rows.size(3)}, {0, rows.size(3), 1}});
}

Tensor transposed(const Tensor& matrices) {
  const auto& [sizes, strides, offset] = matrices.layout();
  return alias(matrices, {{1, sizes[2], sizes[1]}, {0, strides[2], strides[1]}, offset});
}

void by_cells(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor &filter = tensors[kFilter], &response = tensors[kResponse];
  // Overlapping cells, two strides wide, double the channels and halve the taps, which cuDNN runs faster.
  const int64_t span = filter.size(3) > options.stride.w ? 2 : 1;
  const Pair cell{options.stride.h, options.stride.w * span},
      taps{kernels::ceil_div(filter.size(2), cell.h), kernels::ceil_div(filter.size(3), cell.w)};
  const auto cells_of = [&](const Tensor& x, Pair count, const ConvOptions& walk) {
    const Tensor rows = windows_of(x, cell, count, walk);
    const Shape sizes{x.size(0), rows.size(3), count.h, count.w};
    return alias(rows, {sizes, channels_last_strides(sizes)});
  };
  const Tensor image =
      cells_of(tensors[kImage], {response.size(2) + taps.h - 1, response.size(3) + (taps.w - 1) * span}, options);
  const ConvOptions rest{.dilation = {1, taps.w > 1 ? span : 1}};
  if (unknown == kResponse) return compute_conv(unknown, {image, cells_of(filter, taps, {cell}), response}, rest);

  const int64_t count = filter.size(0), channels = filter.size(1);
  const Shape sizes{count, image.size(1), taps.h, taps.w}, s = channels_last_strides(sizes);
  const Tensor by_cell = allocate("conv2d", sizes, s, filter.dtype(), filter.device());
  compute_conv(unknown, {image, by_cell, response}, rest);
  const Tensor whole = kernels::packed(alias(by_cell, {{count, channels, taps.h, cell.h, taps.w, cell.w},
                                                       {s[0], 1, s[2], cell.w * channels, s[3], channels}}));
  kernels::copy(filter,
                alias(whole, {filter.sizes(), contiguous_strides({count, channels, taps.h * cell.h, taps.w * cell.w}),
                              whole.layout().offset}));
}

}  // namespace

bool is_thin_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor &image = tensors[kImage], &filter = tensors[kFilter], &response = tensors[kResponse];
  return unknown != kImage && image.device().is_cuda() && is_half(image.dtype()) && !settings().vendor_kernels &&
         options.groups == 1 && image.size(1) % kRowMultiple != 0 &&
         (window_length(filter) <= kLongestWindow ||
          (image.size(1) < kRowMultiple && options.dilation.h * options.dilation.w == 1 &&
           options.stride.h <= filter.size(2) && options.stride.w <= filter.size(3))) &&
         filter.size(0) % kRowMultiple == 0 && response.numel() / response.size(1) >= kLeastPixels &&
         std::max(image.layout().end(), response.numel()) < 1 << 30;
}

void thin_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor& filter = tensors[kFilter];
  if (window_length(filter) > kLongestWindow) return by_cells(unknown, tensors, options);
  const Tensor response =
      kernels::arranged(tensors[kResponse], filter.dtype(), channels_last_strides(tensors[kResponse].sizes()));
  const Tensor windows = unfolded(tensors[kImage], filter, {response.size(2), response.size(3)}, options);
  const int64_t count = filter.size(0), width = windows.size(2);
  const Tensor responses = alias(response, {{1, windows.size(1), count}, {0, count, 1}, response.layout().offset});
  // A filter is an image with one window.
  if (unknown == kResponse) return kernels::matmul(responses, windows, transposed(unfolded(filter, filter, 1, {})), {});
  const Tensor padded = allocate("conv2d", {1, count, width}, filter.dtype(), filter.device());
  kernels::matmul(padded, transposed(responses), windows, {});
  kernels::copy(filter, alias(padded, {filter.sizes(), channels_last_strides(filter.sizes()).with(0, width)}));
}

}  // namespace weft::nn
