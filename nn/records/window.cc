#include <cmath>

#include "weft/nn/records/records.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using nn::Pair;

struct Window {
  Pair size, stride, padding, dilation;

  // Calls visit(y, x, i, j) for each tap (i, j) of output pixel `out` that lands within `image`.
  void for_each_tap(const Shape& image, const Shape& out,
                    const std::function<void(int64_t, int64_t, int64_t, int64_t)>& visit) const {
    for_each_index({size.h, size.w}, [&](const Shape& tap) {
      const int64_t y = out[2] * stride.h - padding.h + tap[0] * dilation.h,
                    x = out[3] * stride.w - padding.w + tap[1] * dilation.w;
      if (y >= 0 && y < image[2] && x >= 0 && x < image[3]) visit(y, x, tap[0], tap[1]);
    });
  }
};

OpRecord convolution(const char* name, nn::ConvOptions o, const std::vector<Input>& sample, Pair out) {
  return {name,
          kFloats,
          [=](const Tensors& x) { return nn::conv2d(x[0], x[1], x.size() > 2 ? x[2] : Tensor(), o); },
          [=](const Arrays& x) {
            const Shape &image = x[0].sizes(), &filter = x[1].sizes();
            const Window window{{filter[2], filter[3]}, o.stride, o.padding, o.dilation};
            return Array({image[0], filter[0], out.h, out.w}, [&](const Shape& p) {
              Complex sum = x.size() > 2 ? x[2][{p[1]}] : 0;
              const int64_t first_channel = p[1] / (filter[0] / o.groups) * filter[1];
              window.for_each_tap(image, p, [&](int64_t y, int64_t z, int64_t i, int64_t j) {
                for (int64_t c = 0; c < filter[1]; ++c)
                  sum += x[0][{p[0], first_channel + c, y, z}] * x[1][{p[1], c, i, j}];
              });
              return sum;
            });
          },
          {sample},
          true,
          {"conv2d", "onednn", "cudnn"}};
}

OpRecord on_own_kernels(OpRecord record) {
  record.backends.cuda = "weft";
  return record;
}

OpRecord on_vendor_kernels(OpRecord record) {
  record.prefers_vendor = true;
  return record;
}

// A row is an image of height 1.
OpRecord convolution_of_rows(const char* name, nn::ConvOptions given, int64_t first_padding, int64_t length) {
  const nn::ConvOptions flat{{1, given.stride.w}, {0, first_padding}, {1, given.dilation.w}, given.groups};
  OpRecord record = convolution(name, flat, {{{2, 4, 7}}, {{2, 2, 2}}, {{2}}}, {1, length});
  record.run = [=](const Tensors& x) { return nn::conv1d(x[0], x[1], x[2], given); };
  record.oracle = [=, oracle = record.oracle](const Arrays& x) {
    return oracle({x[0].reshaped({2, 4, 1, 7}), x[1].reshaped({2, 2, 1, 2}), x[2]})[0].reshaped({2, 2, length});
  };
  return record;
}

OpRecord transposed_convolution(const char* name, nn::ConvTransposeOptions o, Pair out) {
  OpRecord record = convolution(name, {}, {{{1, 4, 3, 2}}, {{4, 2 / o.groups, 2, 3}}, {{2}}}, out);
  record.run = [=](const Tensors& x) { return nn::conv_transpose2d(x[0], x[1], x[2], o); };
  record.oracle = [=](const Arrays& x) {
    Array image({1, 2, out.h, out.w}, [&](const Shape& p) { return x[2][{p[1]}]; });
    const int64_t channels = 2 / o.groups;
    for_each_index(x[0].sizes() + Shape{channels}, [&](const Shape& p) {
      Window{{2, 3}, o.stride, o.padding, o.dilation}.for_each_tap(
          image.sizes(), p, [&](int64_t y, int64_t z, int64_t i, int64_t j) {
            image[{0, p[1] / (4 / o.groups) * channels + p[4], y, z}] += x[0][p.slice(0, 4)] * x[1][{p[1], p[4], i, j}];
          });
    });
    return image;
  };
  return record;
}

OpRecord max_pooling(const char* name, Window w, bool ceil_mode, const Shape& image, Pair out) {
  return {name,
          kFloats,
          [=](const Tensors& x) {
            const auto [values, indices] =
                nn::max_pool2d_with_indices(x[0], w.size, {w.stride, w.padding, w.dilation, ceil_mode});
            return Tensors{values, indices};
          },
          [=](const Arrays& x) {
            Array places({image[0], image[1], out.h, out.w});
            const Array values(places.sizes(), [&](const Shape& p) {
              double best = -HUGE_VAL;
              w.for_each_tap(image, p, [&](int64_t y, int64_t z, int64_t, int64_t) {
                if (x[0].real({p[0], p[1], y, z}) <= best) return;
                best = x[0].real({p[0], p[1], y, z});
                places[p] = static_cast<double>(y * image[3] + z);
              });
              return best;
            });
            return Arrays{values, places};
          },
          {{{image}}},
          true,
          {"pool2d"}};
}

OpRecord average_pooling(const char* name, Window w, bool counts_padding, const Shape& image, Pair out) {
  return {name,
          kFloats,
          [=](const Tensors& x) {
            return nn::avg_pool2d(x[0], w.size, {w.stride, w.padding, !counts_padding, counts_padding});
          },
          [=](const Arrays& x) {
            return Array({image[0], image[1], out.h, out.w}, [&](const Shape& p) {
              double sum = 0, count = 0;
              w.for_each_tap(image, p, [&](int64_t y, int64_t z, int64_t, int64_t) {
                sum += x[0].real({p[0], p[1], y, z});
                ++count;
              });
              return sum / (counts_padding ? static_cast<double>(w.size.h * w.size.w) : count);
            });
          },
          {{{image}}},
          true,
          {"pool2d"}};
}

}  // namespace

std::vector<OpRecord> window_records() {
  return {
      convolution("conv2d", {}, {{{2, 2, 4, 4}}, {{3, 2, 3, 2}}, {{3}}}, {2, 3}),
      convolution("conv2d/stride_and_padding", {.stride = {2, 3}, .padding = {1, 2}}, {{{1, 1, 6, 5}}, {{2, 1, 3, 3}}},
                  {3, 3}),
      convolution("conv2d/dilation", {.padding = 1, .dilation = {2, 1}}, {{{1, 2, 5, 3}}, {{2, 2, 2, 2}}}, {5, 4}),
      convolution("conv2d/groups", {.groups = 2}, {{{1, 4, 3, 3}}, {{6, 2, 2, 2}}, {{6}}}, {2, 2}),
      on_own_kernels(
          convolution("conv2d/depthwise", {.padding = 1, .groups = 3}, {{{1, 3, 3, 3}}, {{3, 1, 3, 3}}}, {3, 3})),
      on_own_kernels(convolution("conv2d/depthwise_strided",
                                 {.stride = {2, 3}, .padding = {2, 1}, .dilation = {1, 2}, .groups = 2},
                                 {{{2, 2, 4, 6}}, {{2, 1, 5, 2}}}, {2, 2})),
      on_vendor_kernels(convolution("conv2d/vendor_depthwise", {.padding = 1, .groups = 3},
                                    {{{1, 3, 3, 3}}, {{3, 1, 3, 3}}}, {3, 3})),
      on_vendor_kernels(convolution("conv2d/vendor_groups",
                                    {.stride = {1, 2}, .padding = 1, .dilation = {2, 1}, .groups = 2},
                                    {{{1, 4, 3, 3}}, {{6, 2, 2, 2}}}, {3, 2})),
      convolution("conv2d/tensor_cores", {}, {{{1, 8, 2, 2}}, {{8, 8, 1, 1}}}, {2, 2}),
      convolution_of_rows("conv1d", {.stride = 2, .padding = 1, .groups = 2}, 1, 4),
      convolution_of_rows("conv1d/same", {.padding = nn::kSame, .dilation = 3, .groups = 2}, 1, 7),
      transposed_convolution("conv_transpose2d", {.stride = 2, .padding = {0, 1}, .output_padding = {1, 0}}, {7, 3}),
      transposed_convolution("conv_transpose2d/dilated", {.output_padding = 1, .groups = 2, .dilation = 2}, {6, 7}),
      max_pooling("max_pool2d", {2, 2, 0, 1}, false, {1, 16, 2, 4}, {1, 2}),
      max_pooling("max_pool2d/overlapping", {3, 2, 1, 1}, false, {2, 2, 4, 5}, {2, 3}),
      max_pooling("max_pool2d/dilated", {{2, 3}, {2, 1}, {1, 0}, {3, 2}}, true, {1, 2, 5, 6}, {3, 2}),
      average_pooling("avg_pool2d", {3, 2, 1, 1}, true, {1, 16, 3, 2}, {2, 1}),
      average_pooling("avg_pool2d/ceil_mode", {{2, 3}, 2, {0, 1}, 1}, false, {2, 2, 5, 4}, {3, 3}),
  };
}

}  // namespace weft::testing
