// Seeded programs on small integers in many dtypes, whose results must match eager's exactly. All tensors have one
// shape, so these reach the passes over casts, parts and siblings far more often than random_programs_test does.

#include <random>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

class ExactProgram {
 public:
  ExactProgram(unsigned seed, Device device) : seed_(seed), side_(seed % 50 == 0 ? 130 : 4) {
    const Generator generator(seed);
    for (const DType dtype : {kFloat32, kFloat32, kBFloat16, kFloat64, kInt32})
      state_.push_back(randint(-3, 4, {side_, side_}, {}, generator).to(device, dtype));
  }

  // Some of the values that it makes, and all that it may have written.
  Tensors run() {
    engine_.seed(seed_);
    values_ = state_;
    Tensors kept = state_;
    for (size_t steps = 3 + engine_() % 22; steps > 0; --steps) {
      try {
        values_.push_back(step());
      } catch (const Error&) {
        continue;  // A write to an expanded or overlapping view.
      }
      if (engine_() % 4 == 0) kept.push_back(values_.back());
    }
    kept.push_back(std::exchange(values_, {}).back());
    return kept;
  }

 private:
  static Tensor small(const Tensor& x) { return clamp(x, -5, 5); }
  Tensor pick() {
    return values_[engine_() % 3 == 0 ? values_.size() - 1 - engine_() % 2 : engine_() % values_.size()];
  }

  Tensor step() {
    constexpr std::array kTypes = {kFloat32, kFloat32, kBFloat16, kFloat16, kFloat64, kInt32, kInt64};
    const Tensor a = pick(), b = pick();
    const auto dim = static_cast<int64_t>(engine_() % 2), which = static_cast<int64_t>(engine_() % 2);
    const DType dtype = kTypes[engine_() % kTypes.size()];
    const auto half = [&](const Tensor& x, int64_t number) { return chunk(x, 2, dim)[number]; };
    switch (engine_() % 20) {
      case 0: return small(a * b);
      case 1: return -a;
      case 2:
      case 3:
      case 4: return a.to(dtype);
      case 5: return a.t();
      case 6: return small(cumsum(a.to(kFloat32), dim));
      case 7: return cat({-half(a, which), abs(half(a, 1 - which))}, dim).to(dtype);
      case 8: {
        const Tensor cast = a.to(dtype);
        return cat({small(half(cast, 0) + half(cast, 1)), -half(cast, which)}, dim);
      }
      case 9: return a.copy_(small(a + b));
      case 10: return half(a, which).copy_(half(b, 0)), Tensor(a);
      case 11: return flip(a, {dim});
      case 12: return small(a - a.amax(dim, true));
      case 13: return small(a.to(kFloat32).sum(dim, true) + b);
      case 14: return index_select(a, dim, arange(side_, {.device = a.device()}) * 3 % side_);
      case 15: return a.mul_(-1);
      case 16: return where(a > 0, b, a);
      case 17: return a.select(dim, 1).expand({side_, side_});
      default: return small(a + b);
    }
  }

  unsigned seed_;
  int64_t side_;
  std::mt19937 engine_;
  Tensors state_, values_;
};

WEFT_DEVICE_SUITE(ExactPrograms);

TEST_P(ExactPrograms, MatchEager) {
  const char* setting = std::getenv("WEFT_RANDOM_PROGRAMS");
  const unsigned count = setting != nullptr ? std::stoul(setting) : device().is_cpu() ? 5000 : 25;
  for (unsigned seed = 0; seed < count; ++seed) {
    // The reference runs on the CPU, where its many small kernels need no compiling.
    ExactProgram recorded(seed, device());
    const Tensors expected = ExactProgram(seed, kCpu).run();
    const Tensors actual = compile([&] { return recorded.run(); }, {.poison_temporaries = seed % 2 == 0})();
    ASSERT_EQ(actual.size(), expected.size()) << "seed " << seed;
    for (size_t i = 0; i < actual.size(); ++i) ASSERT_THAT(actual[i], IsNear(expected[i], 0)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weft::testing
