#include "weft/benchmarks/other_models.h"

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

// The counts are those of peers/torch_other.py.
void expect_trainable(nn::Sequential model, int64_t parameters, const Tensor& input, const Shape& output) {
  EXPECT_EQ(model.parameter_count(), parameters);
  model.to(input.device());
  const Autocast mixed(kBFloat16);
  const Tensor logits = model(input);
  EXPECT_EQ(logits.sizes(), output);
  EXPECT_EQ(logits.dtype(), kBFloat16);
  logits.select(-1, 0).sum().backward();
  for (const auto& [name, parameter] : model.named_parameters()) {
    const double size = abs(parameter.grad()).sum().item<double>();
    EXPECT_TRUE(size > 0 && size < kInf) << name << " has a gradient of size " << size;
  }
}

WEFT_DEVICE_SUITE(OtherModels);

TEST_P(OtherModels, Vit) { expect_trainable(benchmarks::vit(), 22'050'664, randn({1, 3, 224, 224}, on()), {1, 1000}); }

TEST_P(OtherModels, MobileNet) {
  expect_trainable(benchmarks::mobilenet(), 4'231'976, randn({2, 3, 64, 64}, on()), {2, 1000});
  EXPECT_EQ(benchmarks::mobilenet_v2().parameter_count(), 3'504'872);
}

TEST_P(OtherModels, Llama) {
  expect_trainable(benchmarks::llama(), 123'742'208, randint(0, 8192, {2, 8}, on(kInt64)), {2, 8, 8192});
  EXPECT_EQ(benchmarks::small_llama().parameter_count(), 89'714'880);
}

}  // namespace
}  // namespace weft::testing
