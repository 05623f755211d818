#include "weft/dist/testing/trainee.h"

namespace weft::testing {
namespace {

using dist::DataParallel, dist::World;

WEFT_DEVICE_SUITE(Alone);
WEFT_RANKS_SUITE(Ranks);

// One for each of the Trainee's layers.
constexpr dist::DataParallelOptions kSmallBuckets{.bucket_bytes = 200};
constexpr int64_t kBatch = 4;

struct Recipe {
  bool is_compiled = false;
  // Backward passes in each step.
  int parts = 1;
  std::function<bool(int rank, int step)> takes_detour = [](int, int) { return true; };
  int freezes_first_layer_at = -1;
};

// Each rank has its own seed, so only the broadcast and shard() can make them agree.
void check_against_one_process(const World& world, const Recipe& recipe) {
  Trainee model(world.rank(), world.device()), expected(0, kCpu);
  const DataParallel parallel(model, world, kSmallBuckets);
  optim::SGD sgd = optimizer_for(model), expected_sgd = optimizer_for(expected);
  int number = 0;
  const auto step = step_of(
      [&](const Tensor& x, const Tensor& y) {
        sgd.zero_grad();
        for (int64_t part = 0, size = kBatch / recipe.parts; part < recipe.parts; ++part) {
          const auto local = parallel.no_sync(part + 1 < recipe.parts);
          const bool detours = recipe.takes_detour(world.rank(), number * recipe.parts + part);
          (model.loss(x.narrow(0, part * size, size), y.narrow(0, part * size, size), detours) / recipe.parts)
              .backward();
        }
        sgd.step();
      },
      recipe.is_compiled);
  io::DataLoader own(samples(world.device()),
                     dist::shard(world, {.batch_size = kBatch, .shuffle = true, .seed = 5 + world.rank()}));
  io::DataLoader whole(samples(kCpu), {.batch_size = kBatch * world.size(), .shuffle = true, .seed = 5});

  for (auto [x, y] : own) {
    if (number == recipe.freezes_first_layer_at) model.first.freeze();
    step(x, y);
    ++number;
  }
  for (number = 0; auto [x, y] : whole) {
    if (number == recipe.freezes_first_layer_at) expected.first.freeze();
    const int pieces = world.size() * recipe.parts;
    std::vector<Tensor> detours;
    for (int piece = 0; piece < pieces; ++piece)
      detours.push_back(
          tensor(recipe.takes_detour(piece / recipe.parts, number * recipe.parts + piece % recipe.parts)));
    const Tensor detours_by_sample = stack(detours).unsqueeze(1).expand({pieces, kBatch / recipe.parts}).flatten();
    expected_sgd.zero_grad();
    for (const bool way : {true, false}) {
      const Tensor chosen = detours_by_sample == way, some = x.index({chosen});
      if (some.numel() > 0) (expected.loss(some, y.index({chosen}), way) * some.size(0) / x.size(0)).backward();
    }
    expected_sgd.step();
    ++number;
  }
  EXPECT_EQ(number, 48 / (kBatch * world.size()));
  expect_same_weights(model, expected);
}

TEST_P(Alone, TrainsAsUsual) { check_against_one_process(World({.device = device()}), {.is_compiled = true}); }

TEST_P(Alone, PlansAlignedBucketsOfOneDtypeFromTheLastLayer) {
  Trainee model(0, device());
  model.detour.to(kFloat32);
  const DataParallel parallel(model, World({.device = device()}), kSmallBuckets);
  EXPECT_THAT(parallel.bucket_sizes(), ElementsAre((4 + 22) * 8, (8 + 52) * 4, (8 + 36) * 8));
  model.last.freeze();
  EXPECT_THAT(parallel.bucket_sizes(), ElementsAre((8 + 52) * 4, (8 + 36) * 8));
}

TEST_P(Alone, RefusesBadArguments) {
  Trainee model(0, device()), on_cpu(0, kCpu);
  const World world({.device = device()});
  EXPECT_REFUSED(DataParallel(model, world, {.bucket_bytes = 0}), "DataParallel", "positive");
  if (device().is_cuda()) {
    EXPECT_REFUSED(DataParallel(on_cpu, world), "DataParallel", "on cpu");
  }
}

TEST_P(Ranks, GiveTheWeightsOfOneProcessOnTheWholeBatch) {
  on_ranks({}, [](const World& world) {
    for (const bool is_compiled : {false, true}) {
      const auto check = [&](const char* name, Recipe recipe) {
        SCOPED_TRACE(concat(name, is_compiled ? ", compiled" : ", eager"));
        recipe.is_compiled = is_compiled;
        check_against_one_process(world, recipe);
      };
      check("plain", {});
      check("accumulating", {.parts = 2});
      check("unused by none, one or both",
            {.takes_detour = [](int rank, int step) { return (step >> rank) % 2 == 0; }});
      check("used only under no_sync",
            {.parts = 2, .takes_detour = [](int rank, int step) { return step % 4 == rank * 2; }});
      check("frozen later", {.freezes_first_layer_at = 3});
    }
  });
}

void check_buffers_are_broadcast(const World& world) {
  nn::BatchNorm2d norm(3);
  for (const Tensor& buffer : norm.buffers()) buffer.fill_(5 + world.rank());
  norm.to(world.device());
  const DataParallel parallel(norm, world);
  for (const Tensor& buffer : norm.buffers()) EXPECT_THAT(buffer, IsNear(full(buffer.sizes(), 5)));
}

struct Weights : nn::Module {
  void list(nn::Members& members) override {
    for (size_t i = 0; i < tensors.size(); ++i) members.parameter(std::to_string(i), tensors[i]);
  }
  std::vector<Tensor> tensors;
};

void check_dtypes_layouts_and_hooks(const World& world) {
  Weights weights;
  for (const DType dtype : {kComplex64, kBFloat16, kFloat32})
    weights.tensors.push_back(ones({3, 2}, {dtype, world.device()}).t().detach().requires_grad_());
  const DataParallel parallel(weights, world);
  const Tensor factor = tensor({{1, 2, 3}, {4, 5, 6}}, {kFloat32, world.device()}), hooked = weights.tensors[2];
  hooked.register_hook([&](const Tensor& grad) { return grad * (1 + world.rank()); });
  const auto loss = [&] { return ((real(weights.tensors[0]) + weights.tensors[1] + hooked) * factor).sum(); };

  (loss() * (1 + 2 * world.rank())).backward();
  EXPECT_THAT(real(weights.tensors[0].grad()), IsNear(2 * factor));
  EXPECT_THAT(weights.tensors[1].grad(), IsNear(2 * factor));
  EXPECT_THAT(hooked.grad(), IsNear(3.5 * factor));
  EXPECT_EQ(hooked.grad().strides(), hooked.strides());
  // A second pass adds to the mean, also when the parameter is itself the output.
  hooked.backward(factor);
  EXPECT_THAT(hooked.grad(), IsNear(5 * factor));
  EXPECT_THAT(weights.tensors[1].grad(), IsNear(2 * factor));
  // grad() stays local, so one rank may call it alone.
  if (world.rank() == 1) {
    EXPECT_THAT(grad({loss()}, {hooked})[0], IsNear(2 * factor));
  }
  EXPECT_REFUSED(loss().backward({}, {.create_graph = true}), "DataParallel", "create_graph");
  EXPECT_REFUSED(DataParallel(weights, world), "DataParallel", "already");
  const Tensor outer = loss();
  outer.register_hook([&](const Tensor& same) {
    const GradMode on_the_tape(true);
    loss().backward();
    return same;
  });
  EXPECT_REFUSED(outer.backward(), "DataParallel", "inside another");
}

void check_buckets_leave_during_backward(const World& world) {
  Trainee model(0, world.device());
  const DataParallel parallel(model, world, kSmallBuckets);
  const Tensor x = ones({2, 5}, {kFloat64, world.device()}), y = ones({2, 3}, {kFloat64, world.device()});
  const auto backward = [&](const Tensor& input, const Tensor& target) {
    model.zero_grad();
    checkpoint([&](const Tensor& same) { return model.loss(same, target); }, input).backward();
  };
  for (const bool is_compiled : {false, true}) {
    const LaunchLog log;
    step_of(backward, is_compiled)(x, y);
    std::string order;
    for (const LaunchLog::Entry& entry : log.entries())
      order += entry.primitive == "all_reduce" ? "R" : entry.primitive == "matmul" ? "M" : "";
    EXPECT_THAT(order, ::testing::MatchesRegex("M+RM*RM*R")) << is_compiled;
    EXPECT_THAT(order, HasSubstr("RM")) << is_compiled;
  }
  const LaunchLog log;
  const auto local = parallel.no_sync();
  backward(x, y);
  EXPECT_EQ(std::ranges::count(log.entries(), "all_reduce", &LaunchLog::Entry::primitive), 0);
}

void check_an_interrupted_pass_ends_the_world(const World& world) {
  Trainee model(0, world.device());
  const DataParallel parallel(model, world, kSmallBuckets);
  model.first.parameters()[0].register_hook([&](const Tensor&) -> Tensor {
    // Both ranks' first buckets arrive before either gives up.
    world.barrier();
    fail("hook", "planted");
  });
  const Tensor loss = model.loss(ones({2, 5}, {kFloat64, world.device()}), ones({2, 3}, {kFloat64, world.device()}));
  EXPECT_THROW(loss.backward(), Error);
  for (const Tensor& parameter : model.parameters()) EXPECT_FALSE(parameter.grad().defined());
  EXPECT_REFUSED(world.barrier(), "collective", "");
}

TEST_P(Ranks, KeepTheRestOfTheContract) {
  on_ranks({}, [](const World& world) {
    check_buffers_are_broadcast(world);
    check_dtypes_layouts_and_hooks(world);
    check_buckets_leave_during_backward(world);
    nn::Linear different(2, 3 + world.rank());
    different.to(world.device());
    EXPECT_REFUSED(DataParallel(different, world), "DataParallel", "the ranks differ");
  });
}

void check_a_bad_index_stops_every_rank(const World& world, bool is_compiled) {
  Trainee model(0, world.device()), before(0, kCpu);
  const DataParallel parallel(model, world, kSmallBuckets);
  optim::SGD sgd = optimizer_for(model);
  const Tensor x = ones({2, 5}, {kFloat64, world.device()}), y = ones({2, 3}, {kFloat64, world.device()});
  const auto step = step_of(
      [&](const Tensor& all, const Tensor& rows) {
        sgd.zero_grad();
        model.loss(index_select(all, 0, rows), y).backward();
        sgd.step();
      },
      is_compiled);
  for (int round = 0; round < 3; ++round) {
    step(x, tensor({0, 7 * world.rank()}).to(world.device()));
    EXPECT_THROW(synchronize(world.device()), Error);
    expect_same_weights(model, before);
  }
  step(x, tensor({0, 1}).to(world.device()));
  EXPECT_FALSE(allclose(model.last.parameters()[0].detach().cpu(), before.last.parameters()[0].detach()));
}

TEST_P(Ranks, AllSkipAStepWithABadIndex) {
  if (device().is_cpu()) GTEST_SKIP() << "the CPU throws before the backward pass";
  on_ranks({}, [](const World& world) {
    for (const bool is_compiled : {false, true}) check_a_bad_index_stops_every_rank(world, is_compiled);
  });
}

TEST_P(Ranks, GiveUpAfterABackwardPassThrows) { on_ranks({.fails = true}, check_an_interrupted_pass_ends_the_world); }

}  // namespace
}  // namespace weft::testing
