#include <omp.h>

#include <filesystem>
#include <set>
#include <thread>

#include "weft/kernels/cpu/parallel.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

std::set<std::filesystem::path> running_threads() {
  return {std::filesystem::directory_iterator("/proc/self/task"), {}};
}

// How many threads `work` runs on, when it is called by a new one for which the host has asked OpenMP for 5.
int threads_used_by(const std::function<void()>& work) {
  int count = 1;
  std::thread([&] {
    omp_set_num_threads(5);
    const auto before = running_threads();
    work();
    for (const auto& thread : running_threads()) count += before.contains(thread) ? 0 : 1;
    EXPECT_EQ(omp_get_max_threads(), 5);
  }).join();
  return count;
}

class Threads : public FreshTest {
 protected:
  ~Threads() override { set_num_threads(0); }
};

TEST_F(Threads, EveryBackEndUsesTheCountOnEveryThread) {
  const Tensor x = randn({512, 512}), wide = x.to(kFloat64), images = randn({8, 16, 32, 32}),
               filters = randn({16, 16, 3, 3});
  const auto step = compile([&] { return matmul(x, x); });
  const std::vector<std::pair<const char*, std::function<void()>>> works = {
      {"loops", [&] { exp(x); }},
      {"oneDNN", [&] { matmul(x, x); }},
      {"Eigen", [&] { matmul(wide, wide); }},
      {"conv", [&] { nn::conv2d(images, filters); }},
      {"LU", [&] { linalg::lu_factor(x); }},
      {"plan", [&] { step(); }},
  };
  for (const int count : {1, 3, 0}) {
    set_num_threads(count);
    const int expected = std::min(count == 0 ? 5 : count, omp_get_thread_limit());
    threads_used_by([&] { EXPECT_EQ(get_num_threads(), expected); });
    for (const auto& [name, work] : works) EXPECT_EQ(threads_used_by(work), expected) << name;
    EXPECT_THAT(matmul(x, x), IsNear(matmul(wide, wide), 1e-4));
  }
}

// Whether oneDNN's float32 results are those of the float64 code, when `run` calls for them.
void expect_whole_results(const std::function<void(const std::function<void()>&)>& run) {
  const Tensor x = randn({512, 512}), images = randn({8, 16, 32, 32}), filters = randn({16, 16, 3, 3});
  const auto results = [&](DType dtype) {
    const Tensors inputs = {images.to(dtype).detach().requires_grad_(), filters.to(dtype).detach().requires_grad_()};
    Tensors all = grad({square(nn::conv2d(inputs[0], inputs[1])).sum()}, inputs);
    all.push_back(matmul(x.to(dtype), x.to(dtype)));
    return all;
  };
  const Tensors expected = results(kFloat64);
  const auto check = [&] {
    const Tensors actual = results(kFloat32);
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i], 1e-4)) << i;
  };
  check();
  run(check);
}

TEST_F(Threads, ResultsAreWholeWhenOpenMpWouldGiveFewer) {
  set_num_threads(2 * omp_get_num_procs());
  expect_whole_results([](const auto& check) {
    omp_set_dynamic(1);
    check();
    EXPECT_EQ(omp_get_dynamic(), 1);
    omp_set_dynamic(0);
  });
  expect_whole_results([](const auto& check) { kernels::cpu::run_on_threads(2, [&](int64_t, int64_t) { check(); }); });
}

TEST_F(Threads, ALoadersWorkersStayAlone) {
  set_num_threads(3);
  const auto sample = [](int64_t) { return std::array{tensor(get_num_threads())}; };
  io::DataLoader loader(io::dataset(2, sample), {.num_workers = 2});
  int64_t total = 0;
  for (auto [threads] : loader) total += threads.sum().item<int64_t>();
  EXPECT_EQ(total, 2);
}

TEST_F(Threads, ABadCountIsRefused) {
  EXPECT_REFUSED(set_num_threads(-1), "set_num_threads", "-1");
  EXPECT_REFUSED(set_num_threads(1 << 20), "set_num_threads", "1024");
}

}  // namespace
}  // namespace weft::testing
