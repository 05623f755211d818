// Convolutions as generated kernels that multiply and add, tap by tap. Two kinds gain nothing from a matrix product:
// a depthwise one, which has no channels to sum over, and a small one, whose time goes to launching.

#include <utility>

#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/kernels/schedule.h"
#include "weft/nn/conv_problem.h"

namespace weft::nn {
namespace {

using kernels::Builder;
using kernels::Expr;

constexpr int64_t kMostUnrolledTaps = 49, kMostSmallProducts = 1 << 20;
// A thread keeps one sum for each of these, for each of its channels.
constexpr int64_t kTapsPerPass = 9;

// Reads the pixel that a tap joins to the one at `down` and `across`, two dimensions of the iteration space: an image's
// for the response's, or the reverse. Pixels are rows of a dense channels-last tensor.
class Taps {
 public:
  Taps(Builder& b, const ConvProblem& problem, int down, int across)
      : b_(b), problem_(problem), y_(b.index(down)), x_(b.index(across)) {}

  // The pixel times `factor`. `strides` place everything but the pixel. `i` and `j` are numbers or Exprs.
  template <class Tap>
  Expr product(const Shape& strides, const Tap& i, const Tap& j, const Expr& factor) const {
    const ConvRole role = problem_.unknown == kImage ? kResponse : kImage;
    const Shape& sizes = problem_.operands[role].sizes();
    const ConvOptions& o = problem_.options;
    const auto [y, has_row] = joined(y_, i * o.dilation.h - o.padding.h, o.stride.h, sizes[2]);
    const auto [x, has_column] = joined(x_, j * o.dilation.w - o.padding.w, o.stride.w, sizes[3]);
    const Expr pixel = where(has_row & has_column, y * b_.constant(sizes[3], kInt32) + x, -1);
    const Expr term = b_.gather(static_cast<int>(problem_.positions[role]), strides, pixel, sizes[1]) * factor;
    // An image is padded with zeros, but a response has no pixel there for an infinite weight to spoil.
    return role == kResponse ? where(has_row & has_column, term, 0) : term;
  }

 private:
  template <class Shift>
  std::pair<Expr, Expr> joined(const Expr& here, const Shift& shift, int64_t stride, int64_t length) const {
    const auto is_inside = [&](const Expr& at) { return (at >= 0) & (at < b_.constant(length, kInt32)); };
    if (problem_.unknown != kImage) return {here * stride + shift, is_inside(here * stride + shift)};
    const Expr start = here - shift, there = stride == 1 ? start : apply(kernels::Op::kFloorQuotient, start, stride);
    return {there, is_inside(there) & (there * stride == start)};
  }

  Builder& b_;
  const ConvProblem& problem_;
  Expr y_, x_;
};

// The space is (image, group, filter, channel, y, x, i, j), with filters and channels counted within their group.
void write_small(Builder& b, const ConvProblem& problem) {
  const auto& [image, filter, response] = problem.operands;
  const int64_t groups = problem.options.groups, filters = filter.sizes()[0] / groups, channels = filter.sizes()[1];
  const Shape &pixels = (problem.unknown == kImage ? image : response).sizes(), &f = filter.strides();
  constexpr ByRole<int64_t> kSummed = {0b11000100, 0b00110001, 0b11001000};
  b.iterate({pixels[0], groups, filters, channels, pixels[2], pixels[3], filter.sizes()[2], filter.sizes()[3]},
            kSummed[problem.unknown]);
  const ByRole<Shape> but_pixels = {Shape{image.strides()[0], channels, 0, 1, 0, 0, 0, 0},
                                    Shape{0, filters * f[0], f[0], f[1], 0, 0, f[2], f[3]},
                                    Shape{response.strides()[0], filters, 1, 0, 0, 0, 0, 0}};
  const auto strides = [&](ConvRole role) {
    const Shape& s = problem.operands[role].strides();
    return role == kFilter ? but_pixels[role] : but_pixels[role].with(4, s[2]).with(5, s[3]);
  };
  const ConvRole loaded = problem.unknown == kFilter ? kResponse : kFilter;
  const Shape& gathered = but_pixels[problem.unknown == kImage ? kResponse : kImage];
  const Expr factor = b.load(static_cast<int>(problem.positions[loaded]), strides(loaded));
  b.store(0, strides(problem.unknown), sum(Taps(b, problem, 4, 5).product(gathered, b.index(6), b.index(7), factor)));
}

// The space is (image, channel, y, x), and taps are unrolled. For the filter, attributes 8 and 9 are its width and the
// first tap to sum, and each tap has an output of its own.
void write_depthwise(Builder& b, const ConvProblem& problem, size_t output_count) {
  const bool is_image = problem.unknown == kImage;
  b.iterate(problem.operands[is_image ? kImage : kResponse].sizes(), problem.unknown == kFilter ? 0b1101 : 0);
  const Taps taps(b, problem, 2, 3);
  const Shape but_pixels{problem.operands[is_image ? kResponse : kImage].strides()[0], 1, 0, 0};
  if (problem.unknown == kFilter) {
    const int64_t width = b.attribute(8);
    for (int output = 0; std::cmp_less(output, output_count); ++output) {
      const int64_t tap = b.attribute(9) + output;
      b.store_kept(output, sum(taps.product(but_pixels, tap / width, tap % width, b.load(1))));
    }
    return;
  }
  const Shape &sizes = problem.operands[kFilter].sizes(), &strides = problem.operands[kFilter].strides();
  const auto product = [&](int64_t tap) {
    const int64_t i = tap / sizes[3], j = tap % sizes[3];
    return taps.product(
        but_pixels, i, j,
        b.load(static_cast<int>(problem.positions[kFilter]), {0, strides[0], 0, 0}, i * strides[2] + j * strides[3]));
  };
  Expr total = product(0);
  for (int64_t tap = 1; tap < sizes[2] * sizes[3]; ++tap) total = total + product(tap);
  b.store(0, total);
}

// Not a Formula: fused into a reduction, the taps would be read again in each of its sweeps.
template <bool kIsDepthwise>
std::unique_ptr<Executable> prepare(const Signature& signature) {
  Builder b("conv2d", signature);
  const ConvProblem problem(signature);
  kIsDepthwise ? write_depthwise(b, problem, signature.outputs.size()) : write_small(b, problem);
  return kernels::prepare_programs({b.finish()}, signature);
}

constexpr PerDevice kSmall("conv2d", prepare<false>, prepare<false>),
    kDepthwise("conv2d", prepare<true>, prepare<true>);

int64_t tap_count(const Tensor& filter) { return filter.size(2) * filter.size(3); }

bool is_depthwise(const Tensor& filter, const ConvOptions& options) {
  return options.groups > 1 && filter.size(0) == options.groups && filter.size(1) == 1 &&
         tap_count(filter) <= kMostUnrolledTaps;
}

void sum_taps(const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const auto& [image, by_tap, response] = tensors;
  for (int64_t first = 0; first < tap_count(by_tap); first += kTapsPerPass) {
    std::vector<Tensor> taps;
    for (int64_t tap = first; tap < std::min(first + kTapsPerPass, tap_count(by_tap)); ++tap)
      taps.push_back(alias(by_tap, {{by_tap.size(0)}, {1}, by_tap.layout().offset + tap * by_tap.size(0)}));
    const std::vector<TensorRef> outputs(taps.begin(), taps.end());
    const Shape all = Shape(ConvProblem::attributes(kFilter, options)) + Shape{by_tap.size(3), first};
    submit({kDepthwise, {image, response}, outputs, {all.begin(), all.end()}});
  }
}

}  // namespace

bool is_direct_conv(const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const auto& [image, filter, response] = tensors;
  const bool is_double = image.dtype() == kFloat64;
  const auto& [stride, padding, dilation, groups] = options;
  const int64_t reach = std::max({image.numel(), response.numel(), stride.h, stride.w, padding.h, padding.w,
                                  dilation.h * filter.size(2), dilation.w * filter.size(3)});
  if (settings().vendor_kernels || reach >= 1 << 29) return false;
  if (is_depthwise(filter, options)) return image.device().is_cuda() || is_double;
  const int64_t products = response.numel() * (filter.numel() / filter.size(0));
  return is_double && products <= (image.device().is_cuda() ? kMostSmallProducts : kMostSmallProducts >> 12);
}

void direct_conv(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const auto& [image, filter, response] = tensors;
  const bool depthwise = is_depthwise(filter, options);
  const Shape filter_strides =
      depthwise ? Shape{1, 1, filter.size(3) * filter.size(0), filter.size(0)} : filter.layout().strides;
  solve_arranged(unknown, tensors, image.dtype(),
                 {channels_last_strides(image.sizes()), filter_strides, channels_last_strides(response.sizes())},
                 [&](const ByRole<Tensor>& laid) {
                   if (depthwise && unknown == kFilter) return sum_taps(laid, options);
                   submit_conv(depthwise ? kDepthwise : kSmall, unknown, laid, options);
                 });
}

}  // namespace weft::nn
