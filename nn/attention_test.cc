#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

struct FlashCase {
  const char* name;
  Shape query, key;
  DType dtype = kBFloat16;
  bool is_causal = false;
  // Of a bool mask. In a matrix, the last query sees nothing.
  std::optional<Shape> mask;
  bool is_deterministic = false;
};

// The result and the three gradients, with the heads interleaved in memory as a projection leaves them.
Tensors attend(const FlashCase& c, DType dtype, Device device, BackwardOptions backward = {}) {
  manual_seed(1);
  Tensors inputs;
  for (const Shape& sizes : {c.query, c.key, c.key, c.query}) {
    const Tensor drawn = randn(sizes).to(c.dtype).to(device, dtype);
    inputs.push_back(drawn.transpose(-3, -2).contiguous().transpose(-3, -2).detach().requires_grad_(inputs.size() < 3));
  }
  const Tensor mask = c.mask ? (rand(*c.mask) < 0.7).to(device) : Tensor();
  if (c.mask && mask.dim() == 2) mask[-1].fill_(false);
  const Tensor out = nn::scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], {mask, 0, c.is_causal});
  Tensors results = grad({out}, std::span(inputs).first(3), {inputs[3]}, backward);
  results.push_back(out);
  return results;
}

class FlashAttention : public GpuTest, public ::testing::WithParamInterface<FlashCase> {};

TEST_P(FlashAttention, AgreesWithFloat64BothWays) {
  const FlashCase& c = GetParam();
  set_deterministic(c.is_deterministic);
  const Tensors expected = attend(c, kFloat64, kCpu);
  Tensors eager;
  EXPECT_EQ(backend_of("attention_backward", [&] { eager = attend(c, c.dtype, kCuda); }), "cudnn");
  const Tensors again = compile([&] { return attend(c, c.dtype, kCuda); })(),
                composed = attend(c, c.dtype, kCuda, {.create_graph = true});
  const double tolerance = c.dtype == kFloat16 ? 3e-3 : 2.4e-2;
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_THAT(eager[i], IsNear(expected[i], tolerance)) << i;
    EXPECT_THAT(again[i], IsNear(eager[i], c.is_deterministic ? 0 : tolerance)) << i;
    EXPECT_THAT(composed[i], IsNear(expected[i], tolerance)) << i;
  }
  EXPECT_TRUE(eager[3].layout().has_strides(expected[3].strides()));
}

INSTANTIATE_TEST_SUITE_P(
    , FlashAttention,
    ::testing::Values(FlashCase{"causal", {2, 3, 128, 64}, {2, 3, 128, 64}, kBFloat16, true},
                      FlashCase{"odd_lengths", {1, 2, 37, 24}, {1, 2, 70, 24}, kFloat16},
                      FlashCase{"shared_heads", {4, 50, 128}, {2, 50, 128}, kBFloat16, true},
                      FlashCase{"blind_query", {2, 2, 20, 16}, {2, 2, 19, 16}, kFloat16, false, Shape{20, 19}},
                      FlashCase{"padded_keys", {2, 2, 24, 32}, {2, 2, 24, 32}, kBFloat16, true, Shape{2, 1, 1, 24}},
                      FlashCase{"deterministic", {2, 1, 2, 300, 8}, {2, 1, 2, 300, 8}, kBFloat16, true, {}, true}),
    [](const auto& info) { return info.param.name; });

TEST_F(GpuTest, FlashAttentionDropsTheSameWeightsInEveryPass) {
  const TensorOptions half{kFloat16, kCuda, true};
  // With the identity for values, the result is the weights themselves.
  const Tensor query = randn({2, 2, 30, 16}, half), key = randn({2, 2, 40, 16}, half),
               cotangent = randn({2, 2, 30, 40}, half),
               value = eye(40, {kFloat16, kCuda}).expand({2, 2, 40, 40}).clone().requires_grad_();
  const auto attend = [&](double p) { return nn::scaled_dot_product_attention(query, key, value, {.dropout_p = p}); };
  const Tensor out = attend(0.25), is_kept = out > 0;
  EXPECT_THAT(is_kept.to(kFloat32).mean(), Holds(0.75, 0.03));
  EXPECT_FALSE(equal(attend(0.25) > 0, is_kept));
  const Tensor weights = softmax(matmul(query.to(kFloat64), key.to(kFloat64).mT()) / 4, -1);
  const Tensor expected = matmul(where(is_kept, weights / 0.75, 0), value.to(kFloat64));
  EXPECT_THAT(out, IsNear(expected, 3e-3));
  const Tensors inputs = {query, key, value}, wanted = grad({expected}, inputs, {cotangent.to(kFloat64)});
  for (const bool create_graph : {false, true}) {
    const Tensors grads = grad({out}, inputs, {cotangent}, {.retain_graph = true, .create_graph = create_graph});
    for (size_t i = 0; i < grads.size(); ++i) EXPECT_THAT(grads[i], IsNear(wanted[i], 3e-3)) << i << create_graph;
  }
}

TEST_F(GpuTest, FlashAttentionGivesOneProjectionItsGradientInOnePiece) {
  for (const auto& [key_width, is_deterministic] : {std::pair<int64_t, bool>{64, false}, {32, false}, {32, true}}) {
    set_deterministic(is_deterministic);
    const Tensor packed = randn({2, 40, 64 + 2 * key_width}, {kFloat16, kCuda, true}),
                 cotangent = randn({2, 4, 40, 16}, packed.options());
    const auto gradient = [&](DType dtype) {
      Tensors parts = split(packed.to(dtype), {64, key_width, key_width}, -1);
      for (Tensor& part : parts) part = part.unflatten(-1, {-1, 16}).transpose(1, 2);
      return grad({nn::scaled_dot_product_attention(parts[0], parts[1], parts[2])}, {packed}, {cotangent.to(dtype)})[0];
    };
    EXPECT_THAT(gradient(kFloat16), IsNear(gradient(kFloat64), 3e-3)) << key_width << is_deterministic;
    EXPECT_EQ(backend_of("cat", [&] { gradient(kFloat16); }), "none");
  }
}

TEST_F(GpuTest, FlashAttentionKeepsAFloat32MasksRangeAndDigits) {
  const Tensor x = randn({1, 2, 8, 16}, {kFloat16, kCuda}), mask = 1000 + randn({8, 8}, {.device = kCuda});
  mask[0].fill_(-7e4);
  const auto attend = [&](const Tensor& v) { return nn::scaled_dot_product_attention(v, v, v, {mask}); };
  EXPECT_THAT(attend(x), IsNear(attend(x.to(kFloat64)), 3e-3));
}

WEFT_DEVICE_SUITE(Attention);

TEST_P(Attention, NamesShapesThatDoNotFit) {
  const Tensor x = ones({2, 3, 4, 8}, on());
  constexpr const char* kOp = "scaled_dot_product_attention";
  EXPECT_REFUSED(nn::scaled_dot_product_attention(x, ones({2, 2, 4, 8}, on()), x), kOp, "(2, 2, 4, 8)");
  EXPECT_REFUSED(nn::scaled_dot_product_attention(x, x, ones({2, 3, 5, 8}, on())), kOp, "(2, 3, 5, 8)");
  EXPECT_REFUSED(nn::scaled_dot_product_attention(x, x, x, {ones({3, 4}, on(kBool))}), kOp, "(3, 4)");
  EXPECT_REFUSED(nn::scaled_dot_product_attention(x, x, x, {.dropout_p = 2}), kOp, "probability");
}

// The weights are sin(0), sin(1)... in the order of named_parameters(), and the expected values are PyTorch's.
nn::MultiheadAttention known_module(Device device, nn::MultiheadAttentionOptions options) {
  nn::MultiheadAttention module(4, 2, options);
  module.to(kFloat64);
  int64_t next = 0;
  for (const Tensor& parameter : module.parameters()) {
    parameter.detach().copy_(sin(arange(next, next + parameter.numel(), 1, {kFloat64})).view(parameter.sizes()));
    next += parameter.numel();
  }
  module.to(device);
  return module;
}

Tensor cosines(const Shape& sizes, Device device) {
  return cos(arange(sizes.product(), {kFloat64, device})).view(sizes);
}

TEST_P(Attention, ModuleAttendsToItselfAsPyTorchsDoes) {
  nn::MultiheadAttention module = known_module(device(), {});
  const Tensor x = cosines({3, 2, 4}, device());
  EXPECT_THAT(
      module(x).sum(-1),
      Holds({{0.1736577747, -1.3206200382}, {1.5172882059, 0.6258533744}, {-0.3196272559, 1.5964984594}}, 1e-9));
  EXPECT_THAT(module(x.select(1, 1)), IsNear(module(x).select(1, 1), 1e-12));
}

TEST_P(Attention, ModuleTakesOtherWidthsAndBothMasks) {
  nn::MultiheadAttention module = known_module(device(), {.kdim = 3, .vdim = 5, .batch_first = true});
  const Tensor padding = tensor({{false, false, true}, {false, false, false}}, on(kBool));
  const Tensor out = module(cosines({2, 2, 4}, device()), cosines({2, 3, 3}, device()), cosines({2, 3, 5}, device()),
                            {padding, cosines({4, 2, 3}, device())});
  EXPECT_THAT(out.sum(-1), Holds({{-3.3332402952, -2.8215635729}, {0.4944908367, -1.0965075729}}, 1e-9));
}

}  // namespace
}  // namespace weft::testing
