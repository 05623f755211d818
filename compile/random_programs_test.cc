// Seeded random programs must give the same results compiled and eager. WEFT_RANDOM_PROGRAMS sets how many run.

#include <random>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

// Its choices depend only on the seed and on shapes, so both modes take the same path.
class RandomProgram {
 public:
  RandomProgram(unsigned seed, Device device) : seed_(seed) {
    const Generator generator(seed);
    // Some are large enough to be split between threads and blocks.
    const int64_t rows = seed % 16 == 0 ? 1500 : 4, cols = seed % 16 == 8 ? 3000 : 6 + 2 * (seed % 2);
    for (const Shape& sizes :
         {Shape{rows, cols}, Shape{rows, cols}, Shape{cols}, Shape{rows, 1}, Shape{2, rows, cols}, Shape{}}) {
      state_.push_back(randn(sizes, {kFloat64, device, state_.size() % 3 == 1}, generator));
    }
  }

  // Returns a few of the values that it makes. The others are temporaries.
  Tensors run(double scalar) {
    engine_.seed(seed_);
    values_ = state_;
    Tensors kept;
    for (size_t steps = 4 + engine_() % 30; steps > 0; --steps) {
      try {
        const Tensor value = step(scalar);
        if (value.numel() > 100'000 || value.dim() > 5) continue;
        values_.push_back(value);
        if (one_in(8)) kept.push_back(value);
      } catch (const Error& error) {
        refusals_ += error.op();  // Many random choices are invalid, and must be so in both modes.
      }
    }
    kept.push_back(values_.back());
    values_.clear();
    return kept;
  }

  // Everything else that a run can change.
  Tensors state() const {
    Tensors all = state_;
    for (const Tensor& tensor : state_) {
      if (tensor.grad().defined()) all.push_back(tensor.grad());
    }
    return all;
  }
  const std::string& refusals() const { return refusals_; }

 private:
  bool one_in(unsigned count) { return engine_() % count == 0; }
  Tensor pick() { return values_[one_in(2) ? values_.size() - 1 - engine_() % 2 : engine_() % values_.size()]; }

  Tensor step(double scalar) {
    const Tensor a = pick(), b = pick();
    const auto dim = static_cast<int64_t>(engine_() % std::max(a.dim(), 1));
    const bool flag = one_in(2);
    switch (engine_() % 34) {
      case 0: return a + b;
      case 1: return tanh(a * b);
      case 2: return a * scalar;
      case 3: return sin(a) - b;
      case 4: return where(a > 0.123, b, a);
      case 5: return a.sum(dim, flag);
      case 6: return a - a.mean(dim, true);
      case 7: return a.mean();
      case 8: return softmax(a, dim);
      case 9: return logsumexp(a, dim, flag);
      case 10: return var(a, dim, {0, flag});
      case 11: return a.transpose(dim, -1);
      case 12: return a.slice(dim, flag ? 1 : 0, flag ? std::nullopt : std::optional(-1));
      case 13: return a.select(dim, 0);
      case 14: return flag ? a.flatten() : a.reshape({2, -1});
      case 15: return a.expand(Shape{2} + a.sizes());
      case 16: return flag ? a.clone() : a.contiguous();
      case 17: return a.add_(b);
      case 18: return a.detach().mul_(0.5);
      case 19: return a.copy_(b);
      case 20: return a.select(dim, -1).fill_(scalar);
      case 21: return a.detach().slice(dim, 0, {}, 2).tanh_();
      case 22: return cat({a, sin(a)}, dim);
      case 23: return flag ? flip(a, {dim}) : cumsum(a, dim) / 8;
      case 24: return matmul(a, b.mT()) / 8;
      case 25: return flag ? nn::dropout(a) : a * rand(a.sizes(), a.options());
      case 26: return index_select(a, dim, randint(0, a.size(dim), {3}, {.device = a.device()}));
      case 27: return a.index_add_(dim, zeros({1}, {kInt64, a.device()}), tanh(a.narrow(dim, 0, 1)));
      case 28: return flag ? zeros_like(a) : floor(a.detach() * 4 + 0.123).to(kBFloat16).to(kFloat64) / 4;
      case 29: return one_in(3) ? a + a.mean().item<double>() : tril(a);
      case 30: return a.detach().amax(dim, true) - b;
      case 31: return a.mean(dim).detach().copy_(b.mean());
      default:
        tanh(a).mean().backward({}, {.retain_graph = true});
        if (flag) optim::SGD({state_[1], state_[4]}, {.lr = std::abs(scalar), .momentum = 0.5}).step();
        if (one_in(2)) state_[1].set_grad({});
        return Tensor(b);
    }
  }

  unsigned seed_;
  std::mt19937 engine_;
  Tensors state_, values_;
  std::string refusals_;
};

void expect_same(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) ASSERT_THAT(actual[i], IsNear(expected[i], 1e-9)) << "tensor " << i;
}

constexpr unsigned kParts = 100;

class RandomPrograms : public FreshTest, public ::testing::WithParamInterface<std::tuple<Device, unsigned>> {};

TEST_P(RandomPrograms, MatchEager) {
  const auto [device, part] = GetParam();
  if (device.is_cuda()) {
    WEFT_NEEDS_GPU()
  }
  const char* setting = std::getenv("WEFT_RANDOM_PROGRAMS");
  const unsigned count = setting != nullptr ? std::stoul(setting) : device.is_cpu() ? 1000 : kParts;
  for (unsigned seed = part; seed < count && !HasFailure(); seed += kParts) {
    RandomProgram eager(seed, device), recorded(seed, device);
    auto compiled = compile([&](double scalar) { return recorded.run(scalar); }, {.poison_temporaries = seed % 5 != 0});
    // Later calls replay, with other scalars and addresses.
    for (const double scalar : {0.5, -0.25, 0.125, 0.75}) {
      SCOPED_TRACE(concat("seed ", seed, ", scalar ", scalar));
      const Generator::State start = Generator::global().state();
      const Tensors expected = eager.run(scalar);
      Generator::global().set_state(start);
      expect_same(compiled(scalar), expected);
      expect_same(recorded.state(), eager.state());
      ASSERT_EQ(recorded.refusals(), eager.refusals());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomPrograms,
                         ::testing::Combine(::testing::Values(kCpu, kCuda), ::testing::Range(0U, kParts)),
                         [](const auto& info) {
                           return concat(std::get<Device>(info.param).is_cpu() ? "cpu" : "cuda",
                                         std::get<unsigned>(info.param));
                         });

}  // namespace
}  // namespace weft::testing
