// With one or three channels, as in a first layer, cuDNN's tensor-core kernels spend most of their time on padding.
// A short window, or one that overlaps no other, is unfolded, which leaves one plain product. Otherwise only its rows
// are, which leaves a filter one pixel wide with more channels. Padding only ever meets padding, so a NaN pixel stays
// within its own windows.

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

// From channels-last (N, C, H, W) to (N, y, x, window), with each window padded with zeros. A row of a window is one
// run of a row of the image. Attributes: ConvProblem's, then the window's height and width.
constexpr kernels::Formula kUnfold("unfold", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const Shape& sizes = b.input(0).sizes();
  const int64_t channels = sizes[1], height = b.attribute(8), run = b.attribute(9) * channels;
  const Expr row_length = b.constant(sizes[3] * channels, kInt32), tap = b.index(3);
  Expr y = b.index({0, b.attribute(1), 0, 0}, -b.attribute(3));
  Expr x = b.index({0, 0, b.attribute(2) * channels, 1}, -b.attribute(4) * channels);
  if (height > 1) {
    const Expr i = apply(kernels::Op::kFloorQuotient, tap, run);
    y = y + i * b.attribute(5);
    x = x - i * run;
  }
  const Expr is_inside =
      (tap < height * run) & (y >= 0) & (y < b.constant(sizes[2], kInt32)) & (x >= 0) & (x < row_length);
  b.store(0, b.gather(0, {b.input(0).strides()[0], 0, 0, 0}, where(is_inside, y * row_length + x, -1), 1));
});

int64_t window_length(const Tensor& filter) { return filter.numel() / filter.size(0); }

// (N, y, x, window).
Tensor windows_of(const Tensor& image, Pair size, Pair count, const ConvOptions& options) {
  const int64_t width = kernels::ceil_div(image.size(1) * size.h * size.w, kRowMultiple) * kRowMultiple;
  Tensor rows = allocate("conv2d", {image.size(0), count.h, count.w, width}, image.dtype(), image.device());
  const Shape attributes = Shape(ConvProblem::attributes(kImage, options)) + Shape{size.h, size.w};
  const Tensor dense = kernels::arranged(image, image.dtype(), channels_last_strides(image.sizes()));
  submit({kUnfold, {dense}, {rows}, {attributes.begin(), attributes.end()}});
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

void by_rows(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const auto& [image, filter, response] = tensors;
  const auto rows_of = [&](const Tensor& x, int64_t count, const ConvOptions& across) {
    const Tensor rows = windows_of(x, {1, filter.size(3)}, {x.size(2), count}, across);
    const Shape sizes{x.size(0), rows.size(3), x.size(2), count};
    return alias(rows, {sizes, channels_last_strides(sizes)});
  };
  const Tensor rows = rows_of(image, response.size(3), {{1, options.stride.w}, {0, options.padding.w}});
  const ConvOptions down{{options.stride.h, 1}, {options.padding.h, 0}, {options.dilation.h, 1}};
  if (unknown == kResponse) return compute_conv(unknown, {rows, rows_of(filter, 1, {}), response}, down);

  const Shape sizes{filter.size(0), rows.size(1), filter.size(2), 1}, strides = channels_last_strides(sizes);
  const Tensor padded = allocate("conv2d", sizes, strides, filter.dtype(), filter.device());
  compute_conv(unknown, {rows, padded, response}, down);
  kernels::copy(filter, alias(padded, {filter.sizes(), {strides[0], 1, rows.size(1), filter.size(1)}}));
}

}  // namespace

bool is_thin_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor &image = tensors[kImage], &filter = tensors[kFilter], &response = tensors[kResponse];
  // A wide filter with a short stride unfolds to many times the image.
  const int64_t unfolded_rows = image.sizes().slice(0, 3).product() * response.size(3) * filter.size(3);
  return unknown != kImage && image.device().is_cuda() && is_half(image.dtype()) && !settings().vendor_kernels &&
         options.groups == 1 && options.dilation.w == 1 && image.size(1) % kRowMultiple != 0 &&
         (window_length(filter) <= kLongestWindow || image.size(1) < kRowMultiple) &&
         filter.size(0) % kRowMultiple == 0 && response.numel() / response.size(1) >= kLeastPixels &&
         std::max({image.numel(), response.numel(), unfolded_rows, options.stride.h,
                   options.stride.w * image.size(1)}) < 1 << 30;
}

void thin_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const Tensor& filter = tensors[kFilter];
  const bool overlaps = filter.size(2) > options.stride.h || filter.size(3) > options.stride.w;
  if (window_length(filter) > kLongestWindow && overlaps) return by_rows(unknown, tensors, options);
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
