#include "weft/dist/testing/ranks.h"

namespace weft::testing {
namespace {

using dist::ReduceOp, dist::World;

WEFT_DEVICE_SUITE(Alone);
WEFT_RANKS_SUITE(Ranks);

TEST_P(Alone, IsAWorldOfOne) {
  const World world({.device = device()});
  EXPECT_EQ(world.rank(), 0);
  EXPECT_EQ(world.size(), 1);
  const Tensor x = tensor({1, 2}, on());
  EXPECT_THAT(world.all_reduce(x, ReduceOp::kMean), Holds({1, 2}));
  EXPECT_THAT(world.broadcast(x), Holds({1, 2}));
  EXPECT_THAT(world.all_gather(x), IsNear(x.unsqueeze(0)));
  world.barrier();
}

TEST_P(Alone, RefusesWhatALargerWorldWould) {
  const World world({.device = device()});
  EXPECT_REFUSED(world.all_reduce({}), "all_reduce", "undefined");
  EXPECT_REFUSED(world.all_reduce(ones({2}, leaf())), "all_reduce", "no gradient");
  EXPECT_REFUSED(world.all_reduce(ones({2}, on(kBool))), "all_reduce", "bool");
  EXPECT_REFUSED(world.all_reduce(ones({2}, on(kInt64)), ReduceOp::kMean), "all_reduce", "int64");
  EXPECT_REFUSED(world.all_reduce(ones({2}, on(kComplex64)), ReduceOp::kMax), "all_reduce", "complex64");
  EXPECT_REFUSED(world.broadcast(ones({1}, on()).expand({2})), "broadcast", "");
  EXPECT_REFUSED(world.broadcast(ones({2}, on()), 1), "broadcast", "no rank 1");
  if (device().is_cuda()) {
    EXPECT_REFUSED(world.all_gather(ones({2})), "all_gather", "is on cpu");
  }
  EXPECT_REFUSED(world.set_timeout(dist::Seconds(0)), "World", "positive");
  EXPECT_REFUSED(World({.device = Device::cuda(15)}), "World", "");
  EXPECT_REFUSED(World::from_nccl(nullptr), "World", "null");
}

// Rank 0 gets the first row, and rank 1 the second.
Tensor own_row(const World& world, const TensorLiteral& rows, DType dtype = kFloat32) {
  return tensor(rows, {dtype})[world.rank()].clone().to(world.device());
}

// NCCL reads whole 4-byte words, which a memory checker reports unless they lie inside the tensor's memory.
void check_every_dtype(const World& world) {
  for (const DType dtype : kAllDTypes) {
    SCOPED_TRACE(dtype);
    const auto own = [&] { return own_row(world, {{1, 0, 5, 2}, {3, 0, 0, 2}}, dtype); };
    const auto is = [&](const TensorLiteral& values) { return IsNear(tensor(values, {dtype})); };
    EXPECT_THAT(world.broadcast(own(), 1).cpu(), is({3, 0, 0, 2}));
    EXPECT_THAT(world.all_gather(own()).cpu(), is({{1, 0, 5, 2}, {3, 0, 0, 2}}));
    EXPECT_THAT(world.all_gather(own().slice(0, 1)).cpu(), is({{0, 5, 2}, {0, 0, 2}}));
    if (dtype != kBool) {
      EXPECT_THAT(world.all_reduce(own()).cpu(), is({4, 0, 5, 4}));
      const Tensor row = own();
      world.all_reduce(row.slice(0, 0, 3));
      EXPECT_THAT(row.cpu(), is({4, 0, 5, 2}));
    }
    if (is_complex(dtype)) continue;
    EXPECT_THAT(world.all_reduce(own(), ReduceOp::kMin).cpu(), is({1, 0, 0, 2}));
    EXPECT_THAT(world.all_reduce(own(), ReduceOp::kMax).cpu(), is({3, 0, 5, 2}));
  }
  EXPECT_THAT(world.all_reduce(own_row(world, {{60000, 1}, {40000, 2}}, kFloat16), ReduceOp::kMean),
              Holds({49984, 1.5}));
}

void check_layouts(const World& world) {
  const Tensor matrix = own_row(world, {{{1, 2}, {3, 4}}, {{10, 20}, {30, 40}}});
  world.all_reduce(matrix.select(1, 1));
  EXPECT_THAT(world.all_gather(matrix.t()), Holds({{{1, 3}, {22, 44}}, {{10, 30}, {22, 44}}}));
  // Elements correspond by index, whatever their order in each rank's memory.
  EXPECT_THAT(world.broadcast(world.rank() == 0 ? matrix : matrix.t()), Holds({{1, 22}, {3, 44}}));
  EXPECT_EQ(world.all_gather(matrix.narrow(0, 0, 0)).sizes(), Shape({2, 0, 2}));
}

// Rank 1 stays eager, so any collective that rank 0's plan dropped, merged or moved would meet the wrong partner.
void check_plans_keep_every_collective(const World& world) {
  const auto body = [&](const Tensor& x) {
    world.all_reduce(x * 7);
    const Tensor first = world.all_gather(x), again = world.all_gather(x);
    const Tensor slow = world.all_reduce(exp(x * 0).sum().expand({2}) * x), quick = world.broadcast(x.clone(), 1);
    return first.sum(0) + again.sum(0) + slow + 100 * quick;
  };
  auto compiled = compile(body);
  for (int call = 1; call <= 5; ++call) {
    const Tensor x = call * own_row(world, {{1, 2}, {3, 4}});
    EXPECT_THAT(world.rank() == 0 ? compiled(x) : body(x), Holds({316 * call, 424 * call}));
  }
  if (world.rank() == 0) {
    EXPECT_EQ(compiled.report().at(0).used_cuda_graph, world.device().is_cuda());
    compiled.profile(own_row(world, {{1, 2}, {3, 4}}));
  } else {
    body(own_row(world, {{1, 2}, {3, 4}}));
  }
  world.barrier();
}

TEST_P(Ranks, RunCollectives) {
  on_ranks({}, [](const World& world) {
    ASSERT_EQ(world.size(), 2);
    EXPECT_EQ(backend_of("all_reduce", [&] { world.barrier(); }), world.device().is_cpu() ? "mpi" : "nccl");
    check_every_dtype(world);
    check_layouts(world);
    check_plans_keep_every_collective(world);
  });
}

TEST_P(Ranks, LetAPlanOutliveItsWorld) {
  run_ranks(device(), {}, [] {
    auto sum = compile([](const World& world, const Tensor& x) { return world.all_reduce(x * 2); });
    const World world({.device = device()});
    for (int call = 0; call < 3; ++call) EXPECT_THAT(sum(world, ones({}, on())), Holds(4));
  });
}

}  // namespace
}  // namespace weft::testing
