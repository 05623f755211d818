// The EveryKernel tests, here and beside the small matmul and NCCL, reach each of Weft's own GPU kernels and each
// shape of generated one, with little enough work for all of compute-sanitizer's tools.

#include "weft/core/instruction.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using EveryKernel = GpuTest;
using Op = std::function<Tensor(const Tensor&)>;

// Against the CPU. `primitive` must be among the launches.
void visit(std::string_view primitive, const Shape& sizes, const Op& op, DType dtype = kFloat32) {
  SCOPED_TRACE(concat(primitive, sizes));
  const Tensor x = randn(sizes, {dtype}), expected = op(x), on_gpu = x.to(kCuda);
  const LaunchLog log;
  EXPECT_THAT(op(on_gpu), IsNear(expected, dtype == kFloat64 ? 1e-9 : dtype == kFloat32 ? 1e-4 : 2e-2));
  EXPECT_TRUE(std::ranges::any_of(log.entries(), [&](const LaunchLog::Entry& entry) {
    return entry.primitive == primitive && entry.backend == "weft";
  }));
}

Op gradient_of(const Op& op) {
  return [op](const Tensor& x) {
    const Tensor leaf = x.detach().requires_grad_(), y = op(leaf);
    return grad({y}, {leaf}, {cos(y.detach())})[0];
  };
}

TEST_F(EveryKernel, Pointwise) {
  for (const int64_t count : {1000, 999}) visit("exp", {count}, exp, kBFloat16);
  visit("add", {64, 64}, [](const Tensor& x) { return x + x.t(); });
  visit("add", {67, 67}, [](const Tensor& x) { return x + x.t(); });
  visit("randn", {300}, [](const Tensor& x) { return randn(x.sizes(), x.options(), Generator(1)); });
  visit("sgd", {3, 50}, [](const Tensor& x) {
    const Tensors parameters = {x[0].clone().requires_grad_(), x[1].clone().requires_grad_()};
    for (const Tensor& parameter : parameters) parameter.set_grad(x[2].clone());
    optim::SGD(parameters, {.lr = 0.5, .momentum = 0.9}).step();
    return cat(parameters);
  });
}

TEST_F(EveryKernel, Reductions) {
  // Within a warp, within a block, in several steps, and split between blocks; then the same down columns.
  for (const auto& [sizes, dim] : {std::pair<Shape, int64_t>{{9, 20}, 1},
                                   {{3, 3000}, 1},
                                   {{2, 40'000}, 1},
                                   {{2, 300'000}, 1},
                                   {{8, 70}, 0},
                                   {{5000, 24}, 0}}) {
    visit("softmax", sizes, [dim](const Tensor& x) { return softmax(x, dim); });
    visit("var", sizes, [dim](const Tensor& x) { return var(x, dim); });
    visit("argmax", sizes, [dim](const Tensor& x) { return x.argmax(dim); });
  }
}

TEST_F(EveryKernel, StreamedColumnsAndBits) {
  const Tensor x = randn({100'000, 72}, {kBFloat16, kCuda, true}), skip = randn(x.sizes(), x.options());
  const auto body = [&] {
    const Tensor y = nn::relu(nn::batch_norm(x, {}, {}, {}, {}, {.training = true}) + skip);
    return grad({y}, {x}, {cumsum(y.detach(), 1) / 72})[0].to(kFloat32);
  };
  auto compiled = compile(body);
  EXPECT_LT(abs(compiled() - body()).mean().item<double>(), 1e-3);
  EXPECT_THAT(compiled.report().at(0).kernels,
              ::testing::Contains(::testing::Field(&KernelReport::source, HasSubstr("load_bits"))));
}

TEST_F(EveryKernel, PartialSums) {
  // A row takes part of a warp, a warp, two warps with a ragged end, and a block. No count of rows is round.
  for (const Shape& sizes : {Shape{3, 15'001, 96}, Shape{7001, 768}, Shape{4099, 1027}, Shape{1777, 4096}}) {
    const Shape width{sizes.back()};
    const TensorOptions options{kFloat32, kCuda, true};
    const Tensor x = randn(sizes, options), weight = randn(width, options), bias = randn(width, options);
    const Tensor cotangent = randn(sizes, x.options()), y = nn::layer_norm(x, width, weight, bias);
    const auto body = [&] {
      Tensors results = grad({y}, {x, weight, bias}, {cotangent}, {.retain_graph = true});
      results.push_back(results[0].flatten(0, -2).mean(0) * 100);
      return results;
    };
    auto compiled = compile(body, {.poison_temporaries = true});
    const Tensors actual = compiled(), expected = body();
    for (size_t i = 0; i < actual.size(); ++i)
      EXPECT_LT(abs(actual[i] - expected[i]).amax().item<double>(), 1e-3) << sizes << " result " << i;
    const auto makes_both = ::testing::Field(&KernelReport::ops, ::testing::Contains("partial_sums").Times(2));
    EXPECT_THAT(compiled.report().at(0).kernels, ::testing::Contains(makes_both)) << sizes;
  }
}

TEST_F(EveryKernel, Indexing) {
  const Op pick = [](const Tensor& x) { return index_select(x, 0, arange(40, {.device = x.device()}) % 7); };
  for (const bool is_deterministic : {false, true}) {
    set_deterministic(is_deterministic);
    visit("lookup", {7, 33}, gradient_of(pick));
  }
  EXPECT_REFUSED(pick(ones({3, 2}, {.device = kCuda})).cpu(), "index_select", "out of range");
}

TEST_F(EveryKernel, ScansAndSorts) {
  for (const int64_t dim : {0, 1})
    visit("cumsum", dim == 0 ? Shape{700, 5} : Shape{2, 9000}, [dim](const Tensor& x) { return cumsum(x, dim); });
  const Op sorted = [](const Tensor& x) { return sort(x).values; };
  visit("sort", {3, 100}, sorted);
  visit("sort", {2, 1500}, sorted);
  visit("distribute_by_digit", {5000}, sorted, kBFloat16);
  visit("order_ties", {5000}, [](const Tensor& x) { return randperm(x.numel(), x.options(), Generator(1)); });
  visit("nonzero", {30, 70}, [](const Tensor& x) { return nonzero(x > 0); });
  visit("select_first", {20'000}, [](const Tensor& x) { return topk(x, 5).values; });
}

TEST_F(EveryKernel, Pooling) {
  for (const Op& pool : {Op([](const Tensor& x) { return nn::max_pool2d(x, 3, {.stride = 2, .padding = 1}); }),
                         Op([](const Tensor& x) { return nn::max_pool2d(x, 3, {.stride = 1}); }),
                         Op([](const Tensor& x) { return nn::avg_pool2d(x, 2); })})
    visit("pool2d", {2, 8, 9, 9}, gradient_of(pool));
}

TEST_F(EveryKernel, Lu) {
  // Within a warp, across warps, and in panels.
  for (const int64_t n : {5, 40, 130})
    visit(n > 128 ? "lu_update" : "lu_factor", {3, n, n}, [](const Tensor& a) { return linalg::lu(a).u; }, kFloat64);
  for (const int64_t n : {5, 40})
    visit("lu_solve", {3, n, n},
          gradient_of([](const Tensor& a) { return linalg::solve(a + 9 * eye(a.size(1), a.options()), a); }), kFloat64);
}

}  // namespace
}  // namespace weft::testing
