#include "weft/interop/dlpack.h"

#include <array>

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

WEFT_DEVICE_SUITE(Dlpack);

// Another library's 2 x 2 array, which counts the calls of its deleter.
struct Producer {
  std::array<float, 5> values{0, 1, 2, 3, 4};
  std::array<int64_t, 2> sizes{2, 2}, strides{1, 2};
  int deleted = 0;
  DLManagedTensorVersioned managed{
      .version = {1, 0},
      .manager_ctx = this,
      .deleter = [](DLManagedTensorVersioned* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; },
      .dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, sizes.data(), nullptr, sizeof(float)}};
};

TEST(FromDlpack, HonoursTheOffsetAndNullStrides) {
  Producer producer;
  Tensor row = from_dlpack(&producer.managed)[1];
  EXPECT_THAT(row.mul_(2), Holds({6, 8}));
  EXPECT_EQ(producer.values[4], 8);
  EXPECT_EQ(producer.deleted, 0);
  row = {};
  EXPECT_EQ(producer.deleted, 1);
}

TEST(FromDlpack, HonoursStridesAndTheReadOnlyFlag) {
  Producer producer;
  producer.managed.dl_tensor.strides = producer.strides.data();
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  producer.managed.deleter = nullptr;
  const Tensor x = from_dlpack(&producer.managed);
  EXPECT_THAT(x, Holds({{1, 3}, {2, 4}}));
  EXPECT_REFUSED(x.zero_(), "fill_", "read-only");
  EXPECT_TRUE(is_read_only(from_dlpack(to_dlpack(x))));
}

TEST(FromDlpack, ARefusalCallsTheDeleterOnce) {
  const auto expect_refused = [](const char* text, void (*spoil)(Producer&, DLTensor&)) {
    Producer producer;
    spoil(producer, producer.managed.dl_tensor);
    EXPECT_REFUSED(from_dlpack(&producer.managed), "from_dlpack", text);
    EXPECT_EQ(producer.deleted, 1) << text;
  };
  expect_refused("version 2.0", [](Producer& p, DLTensor&) { p.managed.version.major = 2; });
  expect_refused("negative", [](Producer& p, DLTensor& t) { (t.strides = p.strides.data())[0] = -1; });
  expect_refused("16 bits", [](Producer&, DLTensor& t) { t.dtype = {kDLInt, 16, 1}; });
  expect_refused("4 lanes", [](Producer&, DLTensor& t) { t.dtype.lanes = 4; });
  expect_refused("device type 10", [](Producer&, DLTensor& t) { t.device.device_type = kDLROCM; });
  expect_refused("does not exist", [](Producer&, DLTensor& t) { t.device = {kDLCUDA, 99}; });
  expect_refused("dimensions", [](Producer&, DLTensor& t) { t.ndim = 17; });
  expect_refused("shape is null", [](Producer&, DLTensor& t) { t.shape = nullptr; });
  expect_refused("pointer is null", [](Producer&, DLTensor& t) { t.data = nullptr; });
  expect_refused("not aligned", [](Producer&, DLTensor& t) { t.byte_offset = 2; });
  EXPECT_REFUSED(from_dlpack(nullptr), "from_dlpack", "null");
}

TEST_P(Dlpack, AnExportDescribesTheViewAndKeepsItsMemory) {
  const int64_t before = memory_stats(device()).live_bytes;
  Tensor view = zeros({64, 32}, on(kBFloat16)).narrow(0, 1, 3).t();
  DLManagedTensorVersioned* managed = to_dlpack(view);
  const DLTensor& given = managed->dl_tensor;
  EXPECT_EQ(static_cast<std::byte*>(given.data) + given.byte_offset, view.data_ptr());
  view = {};
  EXPECT_EQ(managed->version.major, 1);
  EXPECT_EQ(managed->flags, 0);
  EXPECT_EQ(given.device.device_type, device().is_cpu() ? kDLCPU : kDLCUDA);
  EXPECT_THAT(given.dtype, ::testing::FieldsAre(kDLBfloat, 16, 1));
  EXPECT_THAT(std::span(given.shape, given.ndim), ElementsAre(32, 3));
  EXPECT_THAT(std::span(given.strides, given.ndim), ElementsAre(1, 32));
  EXPECT_EQ(memory_stats(device()).live_bytes, before + 4096);
  managed->deleter(managed);
  EXPECT_EQ(memory_stats(device()).live_bytes, before);
}

TEST_P(Dlpack, EveryDtypeAndShapeMakesTheRoundTrip) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = arange(6).view({2, 3}).to(device(), dtype);
    for (const Tensor& view : {x, x.t(), x[1][2], x[1].expand({4, 3}), x.narrow(1, 0, 0)}) {
      const Tensor back = from_dlpack(to_dlpack(view));
      EXPECT_EQ(back.dtype(), dtype);
      EXPECT_EQ(back.device(), device());
      EXPECT_THAT(back, IsNear(view));
      EXPECT_EQ(back.data_ptr(), view.numel() > 0 ? view.data_ptr() : nullptr);
    }
  }
}

TEST_P(Dlpack, ACompiledBodyExportsFinishedValues) {
  const auto step = compile([](const Tensor& x) { return from_dlpack(to_dlpack(x * 2)) + 1; });
  for (int call = 0; call < 3; ++call) EXPECT_THAT(step(full({2}, call, on())), Holds({2 * call + 1, 2 * call + 1}));
}

}  // namespace
}  // namespace weft::testing
