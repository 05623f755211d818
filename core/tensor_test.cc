#include <numeric>
#include <random>
#include <set>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Tensors);

std::vector<int64_t> positions_of(const Layout& layout) {
  std::vector<int64_t> positions;
  for_each_index(layout.sizes, [&](const Shape& index) {
    positions.push_back(std::inner_product(index.begin(), index.end(), layout.strides.begin(), layout.offset));
  });
  return positions;
}

Layout random_layout(std::mt19937& engine) {
  Layout layout{.offset = static_cast<int64_t>(engine() % 12)};
  for (size_t rank = engine() % 4; rank > 0; --rank) {
    layout.sizes.push_back(static_cast<int64_t>(1 + engine() % 4));
    layout.strides.push_back(static_cast<int64_t>(engine() % 9));
  }
  return layout;
}

TEST(Layout, OverlapAgreesWithListingEveryPosition) {
  std::mt19937 engine(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const Layout a = random_layout(engine), b = random_layout(engine);
    const std::vector<int64_t> first = positions_of(a), second = positions_of(b);
    ASSERT_EQ(overlap(a, b), std::ranges::find_first_of(first, second) != first.end()) << trial;
    ASSERT_TRUE(a.repeats_elements() || std::set(first.begin(), first.end()).size() == first.size()) << trial;
  }
}

TEST(Layout, ViewStridesKeepEveryPosition) {
  std::mt19937 engine(2);
  int viewed = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const Layout old = random_layout(engine);
    const Shape sizes = random_layout(engine).sizes;
    if (sizes.product() != old.sizes.product()) continue;
    const std::optional<Shape> strides = old.view_strides(sizes);
    ASSERT_TRUE(strides || sizes != old.sizes) << trial;
    if (!strides) continue;
    ASSERT_EQ(positions_of({sizes, *strides, old.offset}), positions_of(old)) << trial;
    ++viewed;
  }
  EXPECT_GT(viewed, 1000);
}

TEST(DTypes, PromoteAsInPyTorch) {
  EXPECT_EQ(promote_types(kUInt8, kInt32), kInt32);
  EXPECT_EQ(promote_types(kInt64, kFloat16), kFloat16);
  EXPECT_EQ(promote_types(kFloat16, kBFloat16), kFloat32);
  EXPECT_EQ(promote_types(kFloat64, kComplex64), kComplex128);
  const Tensor half = ones({2}, {kBFloat16}), whole = ones({2}, {kInt32});
  EXPECT_EQ((half * 2.5).dtype(), kBFloat16);
  EXPECT_EQ((half * ones({}, {kFloat64})).dtype(), kBFloat16);
  EXPECT_EQ((whole * 2.5).dtype(), kFloat32);
  EXPECT_EQ((whole * ones({}, {kFloat64})).dtype(), kFloat64);
  EXPECT_EQ((whole + ones({}, {kInt64})).dtype(), kInt32);
  EXPECT_EQ((ones({2}, {kBool}) + 1).dtype(), kInt64);
  EXPECT_EQ((ones({2}, {kFloat64}) * Complex(0, 1)).dtype(), kComplex128);
}

TEST(Half, ConvertsLikeTheCompilersOwnType) {
  for (uint32_t bits = 0; bits < 1U << 16; ++bits) {
    const auto expected = static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
    const float actual = std::bit_cast<Float16>(static_cast<uint16_t>(bits));
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual)
                                     : std::bit_cast<uint32_t>(actual) == std::bit_cast<uint32_t>(expected))
        << bits;
  }
  // Every pattern of the top 20 bits, which include the halfway points, and the floats next to each.
  for (uint32_t top = 0; top < 1U << 20; ++top) {
    for (const uint32_t low : {0U, 1U, 0xfffU}) {
      const auto value = std::bit_cast<float>(top << 12 | low);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(Float16(value))
                                    : Float16(value).bits == std::bit_cast<uint16_t>(static_cast<_Float16>(value)))
          << value;
    }
  }
  EXPECT_EQ(BFloat16(1 + 0x1p-8F), 1);
  EXPECT_EQ(BFloat16(1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_TRUE(std::isnan(BFloat16(std::bit_cast<float>(0x7f800001U))));
}

TEST_P(Tensors, ConvertBetweenEveryPairOfDTypes) {
  for (const DType from : kAllDTypes) {
    for (const DType to : kAllDTypes) {
      const Tensor x = tensor({0, 1, 7, 100, 3}, on(from));
      if (is_complex(from) && !is_complex(to) && to != kBool) {
        EXPECT_REFUSED(x.to(to), "to", "imaginary");
      } else {
        EXPECT_THAT(x.to(to), from == kBool || to == kBool ? Holds({0, 1, 1, 1, 1}) : Holds({0, 1, 7, 100, 3}))
            << from << " to " << to;
      }
    }
  }
}

TEST_P(Tensors, ViewsShareTheirElements) {
  const Tensor x = arange(6, on()).view({2, 3});
  x.t()[1].fill_(9);
  EXPECT_THAT(x, Holds({{0, 9, 2}, {3, 9, 5}}));
  EXPECT_REFUSED(x.t().view({6}), "view", "use reshape");
  EXPECT_THAT(x.t().reshape({6}), Holds({0, 3, 9, 9, 2, 5}));
  static_assert(!std::is_assignable_v<Tensor, Tensor>, "x[0] = y must not compile");
}

TEST_P(Tensors, CopyToAndFromSpans) {
  const Tensor x = from_span(std::vector{1.0, 2.0, 3.0, 4.0}, {2, 2}, on());
  std::array<int64_t, 4> host{};
  x.t().copy_to(std::span(host));
  EXPECT_THAT(host, ElementsAre(1, 3, 2, 4));
  x.t().copy_from(std::span(host).first<4>());
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT((x > 2).to_vector<bool>(), ElementsAre(false, false, true, true));
  EXPECT_REFUSED(x.copy_to(std::span(host).first(3)), "copy_to", "3 elements");
  EXPECT_REFUSED(from_span(host, {5}), "from_span", "4 elements");
  EXPECT_REFUSED(x.item(), "item", "(2, 2)");
  EXPECT_REFUSED(x.data<double>(), "data", "float32");
}

TEST_P(Tensors, Print) {
  const std::string place = concat(device(), ')');
  EXPECT_EQ(concat(tensor({{1.5, -2}, {30, kNan}}, on())),
            "tensor([[ 1.5000, -2.0000],\n        [30.0000,     nan]], (2, 2), float32, " + place);
  EXPECT_EQ(concat(arange(2000, on(kInt64))),
            "tensor([   0,    1,    2, ..., 1997, 1998, 1999], (2000), int64, " + place);
  EXPECT_EQ(concat(tensor(Complex(1, -2), on(kComplex64))), "tensor(1.-2.i, (), complex64, " + place);
  EXPECT_EQ(concat(zeros({0, 2}, on(kBool))), "tensor([], (0, 2), bool, " + place);
  EXPECT_THAT(concat(full({1}, 1e-7, leaf())), ::testing::AllOf(HasSubstr("[1.0000e-07]"), HasSubstr("requires_grad")));
  EXPECT_EQ(concat(Tensor()), "tensor(undefined)");
}

TEST(Limits, AreRefused) {
  EXPECT_REFUSED(zeros({2, -1}), "zeros", "negative");
  EXPECT_REFUSED(zeros({1 << 30, 1 << 30, 1 << 30}), "zeros", "2^48");
  EXPECT_REFUSED(ones(Shape::filled(kMaxRank, 1)).unsqueeze(0), "Shape", "16 dimensions");
  EXPECT_REFUSED(full({1}, 300, {kUInt8}), "full", "300 does not fit");
  EXPECT_REFUSED(tensor({{1, 2}, {3}}), "tensor", "different shapes");
}

TEST(Devices, AreNamedAndParsed) {
  EXPECT_EQ(Device::parse("cpu").name(), "CPU");
  EXPECT_EQ(Device::best().is_cuda(), cuda_device_count() > 0);
  EXPECT_REFUSED(Device::parse("cuda:x"), "Device::parse", "cuda:x");
  EXPECT_REFUSED(Device::parse("cuda:99"), "Device::parse", "does not exist");
}

// The simplest recorder: it only puts instructions off.
class Postponer final : public Recorder {
 public:
  void record(const Instruction& given) override {
    waiting_.emplace_back([&primitive = given.primitive,
                           inputs = std::vector<Tensor>(given.inputs.begin(), given.inputs.end()),
                           outputs = std::vector<Tensor>(given.outputs.begin(), given.outputs.end()),
                           attributes = std::vector(given.attributes.begin(), given.attributes.end()),
                           scalars = std::vector(given.scalars.begin(), given.scalars.end())] {
      execute({primitive, std::vector<TensorRef>(inputs.begin(), inputs.end()),
               std::vector<TensorRef>(outputs.begin(), outputs.end()), attributes, scalars});
    });
  }
  void flush() override {
    for (const auto& run : std::exchange(waiting_, {})) run();
  }

 private:
  std::vector<std::function<void()>> waiting_;
};

TEST_P(Tensors, AWholeTrainingStepGoesThroughSubmit) {
  const Tensor w = full({3}, 2.0, leaf());
  optim::SGD sgd({w}, {.lr = 0.25});
  const int64_t live = memory_stats(device()).live_bytes;
  const LaunchLog log;
  const Postponer recorder;
  (square(w).sum() + randn({1000}, on()).sum()).backward();
  sgd.step();
  EXPECT_THAT(log.entries(), ::testing::IsEmpty());
  EXPECT_EQ(memory_stats(device()).live_bytes, live);
  EXPECT_THAT(w, Holds({1, 1, 1}));
}

}  // namespace
}  // namespace weft::testing
