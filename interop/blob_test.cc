#include "weft/interop/blob.h"

#include <array>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Blob);

// A tensor on the elements of `memory` from `first` on, which Weft knows to be those only by their address.
Tensor wrapper(const Tensor& memory, int64_t first, const Shape& sizes, std::optional<Shape> strides = {}) {
  void* data = static_cast<std::byte*>(memory.data_ptr()) + first * itemsize(memory.dtype());
  return from_blob(data, sizes, memory.dtype(), {strides, memory.device(), memory.shared_impl()});
}

// The same values, starting one element past an aligned address.
Tensor misaligned(const Tensor& x) { return wrapper(empty({x.numel() + 1}, x.options()), 1, x.sizes()).copy_(x); }

TEST(HostBlob, SharesAnArrayBothWays) {
  std::array<double, 6> values{1, 2, 3, 4, 5, 6};
  const Tensor x = from_blob(values.data(), {3, 2}, {.strides = Shape{1, 3}});
  EXPECT_THAT(x, Holds({{1, 4}, {2, 5}, {3, 6}}));
  x[0].mul_(10);
  values[1] = -2;
  EXPECT_THAT(values, ElementsAre(10, -2, 3, 40, 5, 6));
  EXPECT_THAT(x[1], Holds({-2, 5}));
}

TEST(HostBlob, RefusesBadArgumentsAndDropsTheOwner) {
  alignas(4) std::array<float, 4> values{};
  const auto owner = std::make_shared<int>();
  const auto wrap = [&](void* data, const Shape& sizes, const Shape& strides) {
    return from_blob(data, sizes, kFloat32, {.strides = strides, .owner = owner});
  };
  EXPECT_REFUSED(wrap(nullptr, {2}, {1}), "from_blob", "null");
  EXPECT_REFUSED(wrap(reinterpret_cast<char*>(values.data()) + 2, {2}, {1}), "from_blob", "not aligned");
  EXPECT_REFUSED(wrap(values.data(), {-2}, {1}), "from_blob", "negative size");
  EXPECT_REFUSED(wrap(values.data(), {2}, {-1}), "from_blob", "negative");
  EXPECT_REFUSED(wrap(values.data(), {2}, {1, 1}), "from_blob", "different lengths");
  EXPECT_REFUSED(wrap(values.data(), {3}, {int64_t{1} << 62}), "from_blob", "2^48");
  EXPECT_REFUSED(from_blob(values.data(), {2}, {.device = Device::cuda(99)}), "from_blob", "does not exist");
  EXPECT_THAT(wrap(nullptr, {0, 2}, {-1, 7}).sum(), Holds(0));
  EXPECT_THAT(wrap(values.data(), {1, 2}, {-5, 1}), Holds({{0, 0}}));
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_P(Blob, ConstMemoryIsNeverWritten) {
  const Tensor memory = ones({2}, on());
  const Tensor x = from_blob(memory.data<const float>(), {2}, {.device = device()});
  EXPECT_TRUE(is_read_only(x[0]));
  EXPECT_REFUSED(x.add_(1), "add", "read-only");
  EXPECT_REFUSED(x[0].copy_(zeros({})), "copy_", "read-only");
  EXPECT_REFUSED(compile([&] { x.zero_(); })(), "fill_", "read-only");
  EXPECT_REFUSED(x.data<float>(), "data", "read-only");
  EXPECT_THROW(optim::SGD({x}, {.lr = 1}), Error);
  EXPECT_THROW(nn::batch_norm(randn({4, 2}, on()), x, ones({2}, on()), {}, {}, {.training = true}), Error);
  EXPECT_THAT(x.clone().add_(1), Holds({2, 2}));
  EXPECT_THAT(memory, Holds({1, 1}));
}

TEST_P(Blob, TheOwnerOutlastsViewsTapesAndRecordings) {
  const Tensor memory = full({4}, 3.0, on()), weight = ones({2}, leaf());
  int deleted = 0;
  const auto wrap = [&] {
    return from_blob(memory.data<float>(), {4},
                     {.device = device(), .owner = std::shared_ptr<void>(nullptr, [&](void*) { ++deleted; })});
  };
  const Tensor loss = (wrap().narrow(0, 1, 2) * weight).sum();
  synchronize(device());
  EXPECT_EQ(deleted, 0);
  loss.backward();
  EXPECT_THAT(weight.grad(), Holds({3, 3}));
  EXPECT_EQ(deleted, 1);

  const auto write = [&] {
    wrap().add_(1);
    EXPECT_EQ(deleted, 1);
  };
  compile(write, {.fuse_shared_memory = true})();
  EXPECT_THAT(memory, Holds({4, 4, 4, 4}));
  EXPECT_EQ(deleted, 2);
}

TEST_P(Blob, ExportedMemoryIsNotReused) {
  const std::shared_ptr<void> data = to_blob(full({1 << 16}, 2.0, on()));
  const Tensor usurper = full({1 << 16}, 7.0, on());
  EXPECT_NE(usurper.data_ptr(), data.get());
  EXPECT_THAT(from_blob(data.get(), {1 << 16}, kFloat32, {.device = device()}).mean(), Holds(2));
}

TEST_P(Blob, WrappersOfOneMemoryOverlap) {
  const Tensor memory = arange(6).to(device(), kFloat32);
  EXPECT_REFUSED(wrapper(memory, 1, {4}).add_(wrapper(memory, 0, {4})), "add", "overlaps");
  EXPECT_REFUSED(memory.narrow(0, 1, 4).copy_(wrapper(memory, 0, {4})), "copy_", "overlaps");
  const Tensor bytes = from_blob(memory.data_ptr(), {6}, kUInt8, {.device = device()});
  EXPECT_REFUSED(memory.copy_(bytes), "copy_", "overlaps");
  EXPECT_THROW(optim::SGD({wrapper(memory, 0, {4}), wrapper(memory, 3, {2})}, {.lr = 1}), Error);
  EXPECT_NO_THROW(optim::SGD({wrapper(memory, 0, {3}), wrapper(memory, 3, {3})}, {.lr = 1}));
  wrapper(memory, 0, {3}, Shape{2}).add_(wrapper(memory, 1, {3}, Shape{2}));
  wrapper(memory, 0, {6}).add_(memory);
  EXPECT_THAT(memory, Holds({2, 2, 10, 6, 18, 10}));
  memory.index_put_({tensor({5, 4, 3, 2, 1, 0}).to(device())}, wrapper(memory, 0, {6}));
  EXPECT_THAT(memory, Holds({10, 18, 6, 10, 2, 2}));
}

TEST_P(Blob, AGradientDoesNotTakeOverTheHostsMemory) {
  const Tensor memory = ones({2}, on()), x = zeros({2}, leaf()), y = x * 2;
  x.register_hook([&](const Tensor&) { return wrapper(memory, 0, {2}); });
  for (int pass = 0; pass < 3; ++pass) y.backward(ones({2}, on()), {.retain_graph = true});
  EXPECT_THAT(x.grad(), Holds({3, 3}));
  EXPECT_THAT(memory, Holds({1, 1}));
}

TEST_P(Blob, CompiledWrappersSeeEachOthersWrites) {
  for (const bool fuses : {false, true}) {
    const auto step = compile(
        [](const Tensor& a, const Tensor& b) {
          const Tensor before = b * 1;
          a.add_(10);
          return before + b * 100;
        },
        {.fuse_shared_memory = fuses});
    for (int call = 0; call < 3; ++call) {
      const auto fresh = [] { return arange(4).to(device(), kFloat32); };
      const Tensor apart = fresh(), shifted = fresh(), owned = fresh();
      EXPECT_THAT(step(wrapper(apart, 0, {2}), wrapper(apart, 2, {2})), Holds({202, 303}));
      EXPECT_THAT(step(wrapper(shifted, 0, {2}), wrapper(shifted, 1, {2})), Holds({1101, 202}));
      EXPECT_THAT(step(owned.narrow(0, 0, 2), wrapper(owned, 1, {2})), Holds({1101, 202}));
    }
  }
}

TEST(HostBlob, ACompiledBodyMayTouchSharedMemoryBetweenOps) {
  float wrapped = 0;
  const Tensor x = from_blob(&wrapped, {}), y = zeros({});
  const auto exported = std::static_pointer_cast<float>(to_blob(y));
  const auto step = compile([&] {
    wrapped = *exported = 1;
    const Tensor first = x + y * 2;
    wrapped = *exported = 10;
    y.copy_(first + x);
    EXPECT_EQ(*exported, 13);
  });
  for (int call = 0; call < 3; ++call) step();
}

TEST_P(Blob, SharedMemoryFusesOnRequest) {
  const Tensor x = wrapper(ones({8}, on()), 0, {8});
  const auto step = compile([&] { x.copy_(x * 2 + x); }, {.fuse_shared_memory = true});
  for (int call = 0; call < 3; ++call) step();
  ASSERT_EQ(step.report().size(), 1);
  EXPECT_EQ(step.report()[0].kernels.size(), 1);
  EXPECT_THAT(x.mean(), Holds(27));
}

TEST_P(Blob, KernelsLearnTheRealAlignment) {
  using Op = Tensor (*)(const Tensor&);
  const std::vector<std::pair<const char*, Op>> ops = {
      {"pointwise", [](const Tensor& x) { return x * x + 1; }},
      {"in place", [](const Tensor& x) { return x.neg_().neg_().clone(); }},
      {"rows", [](const Tensor& x) { return softmax(x, -1); }},
      {"columns", [](const Tensor& x) { return x.mean({0, 2}); }},
      {"matmul", [](const Tensor& x) { return matmul(x, x.mT()); }},
      {"conv", [](const Tensor& x) { return nn::conv2d(x.permute({0, 3, 1, 2}), x.permute({0, 3, 1, 2})); }},
      {"pool", [](const Tensor& x) { return nn::max_pool2d(x.permute({0, 3, 1, 2}), 2); }},
      {"attention", [](const Tensor& x) { return nn::scaled_dot_product_attention(x, x, x); }},
      {"cumsum", [](const Tensor& x) { return cumsum(x, -1); }},
  };
  for (const DType dtype : {kFloat32, kBFloat16}) {
    const Tensor x = (rand({8, 2, 16, 16}) / 4).to(device(), dtype), moved = misaligned(x);
    const double tolerance = dtype == kFloat32 ? 1e-5 : 2e-2;
    for (const auto& [name, op] : ops) {
      SCOPED_TRACE(concat(name, ' ', dtype));
      const Tensor expected = op(x);
      EXPECT_THAT(op(moved), IsNear(expected, tolerance));
      // The aligned calls come first, and leave a plan that the others must not use.
      const auto step = compile(op, {.fuse_shared_memory = true});
      for (const Tensor& input : {x, x, moved, moved}) EXPECT_THAT(step(input), IsNear(expected, tolerance));
    }
  }
  const Tensor a = randn({4, 8, 8}, on(kFloat64));
  EXPECT_THAT(linalg::det(misaligned(a)), IsNear(linalg::det(a), 1e-12));
}

TEST_P(Blob, APlanIsForOneAlignment) {
  const auto step = compile([](const Tensor& x) { return x + 1; }, {.fuse_shared_memory = true});
  const Tensor memory = zeros({16}, on());
  for (const int64_t first : {0, 4, 1, 5}) step(wrapper(memory, first, {8}));
  EXPECT_EQ(step.plans_built(), 2);
}

}  // namespace
}  // namespace weft::testing
