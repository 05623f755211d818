// Every C++ sample in the manual compiles, and the tutorial's run. samples.awk extracts them.

#include <filesystem>
#include <numbers>
#include <print>

#include "weft/ops/reduction.h"
#include "weft/tests/testing.h"

#define INCLUDES
#include "weft/docs/samples.inc"
#undef INCLUDES

// A sample shows how to get a value, and need not use it.
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

namespace weft::samples {

using kernels::Builder, kernels::Expr, kernels::Formula;

// What the samples take for granted.
struct Given {
  using Block = nn::Linear;

  Tensor a, b, w, x, y, images, labels, all_images, all_labels, logits, loss;
  Tensors weights, biases;
  StateDict tensors;
  nn::Sequential model, head;
  std::vector<Block> blocks;
  optim::SGD sgd;
  optim::AdamW adam;
  optim::CosineSchedule schedule;
  io::DataLoader<2> loader;
  Compiled<std::function<Tensor(Tensor, Tensor)>> step;
  std::function<Tensor(const Tensor&, const Tensor&)> my_op;
  std::function<void(std::vector<std::string>, std::string, std::vector<std::string>)> inspect;
  Device device;
  void* cuda_stream;
  std::filesystem::path path;
  int64_t count, epochs, steps;
};

Expr normalizer(const Expr& x) { return sum_exp(x); }

#include "weft/docs/samples.inc"

class Tutorial : public testing::FreshTest {};

TEST_F(Tutorial, DoesWhatItSays) {
  std::filesystem::current_path(::testing::TempDir());
#define TUTORIAL
#include "weft/docs/samples.inc"
  EXPECT_EQ(slope, 6);
  EXPECT_THAT(check, testing::Passes());
  EXPECT_GT(accuracy, 0.95);
}

}  // namespace weft::samples
