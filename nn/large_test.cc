// The records are small, so that finite differences are quick. These sizes reach the tuned and split kernels.

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Large);

// Forward and backward in each fast dtype, against float64 on the CPU.
void expect_matches_float64(Device device, const std::function<Tensor(const Tensors&)>& op,
                            const std::vector<Shape>& shapes, bool is_channels_last = false) {
  const auto results = [&](Device on, DType dtype) {
    manual_seed(1);
    const auto values = [&](const Shape& sizes) { return randn(sizes).to(kBFloat16).to(on, dtype); };
    Tensors inputs;
    for (const Shape& sizes : shapes)
      inputs.push_back(
          (is_channels_last && sizes.size() == 4 ? channels_last(values(sizes)) : values(sizes)).requires_grad_());
    const Tensor out = op(inputs);
    Tensors all = grad({out}, inputs, {values(out.sizes())});
    all.push_back(out);
    return all;
  };
  const Tensors expected = results(kCpu, kFloat64);
  for (const auto& [dtype, tolerance] :
       {std::pair{kFloat64, 1e-12}, {kFloat32, 1e-5}, {kBFloat16, 1e-2}, {kFloat16, 2e-3}}) {
    const Tensors actual = results(device, dtype);
    for (size_t i = 0; i < actual.size(); ++i)
      EXPECT_THAT(actual[i], IsNear(expected[i], tolerance)) << dtype << ", result " << i;
  }
}

TEST_P(Large, Convolution) {
  const auto conv = [](const Tensors& x) { return nn::conv2d(x[0], x[1], x[2], {.padding = 1}); };
  expect_matches_float64(device(), conv, {{16, 32, 14, 14}, {48, 32, 3, 3}, {48}});
  set_deterministic(true);
  expect_matches_float64(device(), conv, {{8, 3, 20, 20}, {16, 3, 3, 3}, {16}});
}

TEST_P(Large, FirstLayerConvolution) {
  const auto strided = [](const Tensors& x) {
    return nn::conv2d(x[0], x[1], {}, {.stride = {1, 2}, .padding = {2, 1}, .dilation = {2, 1}});
  };
  expect_matches_float64(device(), strided, {{20, 3, 40, 41}, {16, 3, 3, 2}});
  const auto wide = [](const Tensors& x) { return nn::conv2d(x[0], x[1], {}, {.stride = {2, 3}, .padding = {3, 1}}); };
  expect_matches_float64(device(), wide, {{40, 3, 45, 62}, {8, 3, 7, 5}});
  const auto patches = [](const Tensors& x) { return nn::conv2d(x[0], x[1], {}, {.stride = {4, 6}, .padding = 1}); };
  expect_matches_float64(device(), patches, {{70, 3, 64, 95}, {8, 3, 4, 5}});
  const auto padded = [](const Tensors& x) { return nn::conv2d(x[0], x[1], x[2], {.padding = 1}); };
  for (const bool vendor : {false, true}) {
    set_vendor_kernels(vendor);
    expect_matches_float64(device(), padded, {{24, 1, 28, 28}, {8, 1, 3, 3}, {8}});
    const std::string backend = backend_of(
        "conv2d", [] { nn::conv2d(ones({24, 1, 28, 28}, on(kBFloat16)), ones({8, 1, 1, 1}, on(kBFloat16))); });
    EXPECT_EQ(backend, device().is_cpu() ? "onednn" : vendor ? "cudnn" : "none");
  }
}

TEST_P(Large, ANanPixelSpoilsOnlyItsOwnWindowsOfAFirstLayer) {
  const Tensor image = ones({48, 3, 80, 80}, on(kBFloat16));
  image[1][2][40][40].fill_(kNan);
  for (const auto& [size, stride, windows] : {std::array<int64_t, 3>{3, 1, 9}, {7, 2, 9}, {5, 3, 4}, {4, 4, 1}}) {
    const Tensor response =
        nn::conv2d(image, ones({8, 3, size, size}, on(kBFloat16)), {}, {.stride = stride, .padding = (size - 1) / 2});
    EXPECT_EQ(isnan(response).sum().item<int64_t>(), 8 * windows) << size;
  }
}

TEST_P(Large, DepthwiseConvolution) {
  for (const auto& [stride, size, channels] : {std::array<int64_t, 3>{1, 3, 48}, {2, 3, 40}, {2, 5, 7}}) {
    const auto conv = [=](const Tensors& x) {
      return nn::conv2d(x[0], x[1], {}, {.stride = stride, .padding = size / 2, .groups = channels});
    };
    const Shape image{6, channels, 29, 30}, filter{channels, 1, size, size};
    expect_matches_float64(device(), conv, {image, filter});
    const Tensors inputs = {randn(image, leaf()), randn(filter, leaf())};
    const auto results = [&](bool vendor) {
      set_vendor_kernels(vendor);
      return grad({square(conv(inputs)).sum()}, inputs);
    };
    const Tensors expected = results(true), actual = results(false);
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i], 1e-5)) << i;
  }
}

TEST_P(Large, AnInfiniteWeightReachesOnlyItsOwnPixels) {
  const Tensor filter = tensor({kInf, 1.0, 1.0, 1.0}, on(kFloat64)).view({2, 1, 1, 2});
  const auto spread = [&](int64_t groups) {
    return nn::conv_transpose2d(ones({1, 2, 1, 2}, on(kFloat64)), filter, {}, {.stride = {1, 3}, .groups = groups});
  };
  EXPECT_THAT(spread(2)[0][0][0], Holds({kInf, 1.0, 0.0, kInf, 1.0}));
  EXPECT_THAT(spread(1)[0][0][0], Holds({kInf, 2.0, 0.0, kInf, 2.0}));
}

TEST_P(Large, BatchNorm) {
  const auto norm = [](const Tensors& x) { return nn::batch_norm(x[0], {}, {}, x[1], x[2], {.training = true}); };
  for (const bool vendor : {false, true}) {
    set_vendor_kernels(vendor);
    expect_matches_float64(device(), norm, {{32, 16, 20, 20}, {16}, {16}}, true);
    expect_matches_float64(device(), norm, {{40, 3, 31, 31}, {3}, {3}});
  }
}

// Larger than a GPU's cache, where a plan writes the sum's gradient in one sweep and reads it back in the next.
TEST_P(Large, CompiledResidualNorms) {
  const auto image = [] { return channels_last(randn({33, 72, 40, 40}, on())).requires_grad_(); };
  const Tensors leaves = {image(), image(), randn({72}, leaf()), randn({72}, leaf())};
  const Tensor cotangent = image().detach();
  const auto step = [&] {
    const auto norm = [&](const Tensor& x) {
      return nn::batch_norm(x, {}, {}, leaves[2], leaves[3], {.training = true});
    };
    const Tensor inner = nn::relu(norm(leaves[0])), outer = nn::relu(norm(flip(inner, {0})) + leaves[1]);
    Tensors results = grad({outer, outer}, leaves, {cotangent, flip(cotangent, {0})});
    results.push_back(outer);
    return results;
  };
  const Tensors expected = step(), actual = compile(step, {.poison_temporaries = true})();
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_LT((abs(actual[i] - expected[i]).amax() / abs(expected[i]).amax()).item<double>(), 1e-5) << i;
}

TEST_P(Large, LayerNorm) {
  const auto norm = [](const Tensors& x) { return nn::layer_norm(x[0], x[1].sizes(), x[1], x[2]); };
  for (const auto& [rows, width] : {std::pair{300, 768}, {3000, 40}, {3, 40001}})
    expect_matches_float64(device(), norm, {{rows, width}, {width}, {width}});
}

TEST_P(Large, CrossEntropy) {
  const auto loss = [](const Tensors& x) {
    return nn::cross_entropy(x[0], arange(x[0].size(0), {.device = x[0].device()}) * 37 % x[0].size(1),
                             {.reduction = nn::Reduce::kNone});
  };
  for (const Shape& sizes : {Shape{500, 10}, Shape{4, 50304}}) expect_matches_float64(device(), loss, {sizes});
}

TEST_P(Large, Pooling) {
  expect_matches_float64(
      device(), [](const Tensors& x) { return nn::max_pool2d(x[0], {2, 3}); }, {{4, 32, 12, 18}}, true);
  expect_matches_float64(
      device(), [](const Tensors& x) { return nn::max_pool2d(x[0], 3, {.stride = 2, .padding = 1}); },
      {{4, 32, 23, 23}}, true);
  expect_matches_float64(device(), [](const Tensors& x) { return nn::max_pool2d(x[0], 17, {.stride = 3}); },
                         {{2, 3, 23, 23}});
  expect_matches_float64(device(), [](const Tensors& x) { return nn::avg_pool2d(x[0], 7); }, {{4, 48, 14, 14}}, true);
}

}  // namespace
}  // namespace weft::testing
