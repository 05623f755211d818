#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "weft/core/device.h"
#include "weft/core/generator.h"
#include "weft/core/settings.h"
#include "weft/core/tensor.h"
#include "weft/ops/random.h"

// Skips the test if there is no GPU, or fails it under WEFT_REQUIRE_GPU=1.
#define WEFT_NEEDS_GPU()                                                                         \
  if (::weft::cuda_device_count() == 0) {                                                        \
    if (::weft::testing::is_gpu_required()) FAIL() << "WEFT_REQUIRE_GPU=1, but there is no GPU"; \
    GTEST_SKIP() << "needs a GPU";                                                               \
  }

// Declares a suite whose TEST_Ps run on the CPU and on a GPU.
#define WEFT_DEVICE_SUITE(Suite)                                                                \
  class Suite /* NOLINT(bugprone-macro-parentheses) */ : public ::weft::testing::DeviceTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(::weft::kCpu, ::weft::kCuda),             \
                           [](const auto& info) { return info.param.is_cpu() ? "cpu" : "cuda"; })

namespace weft::testing {

inline bool is_gpu_required() {
  const char* setting = std::getenv("WEFT_REQUIRE_GPU");
  return setting != nullptr && std::string_view(setting) == "1";
}

// Gives each test the same random numbers and the default settings.
class FreshTest : public ::testing::Test {
 protected:
  FreshTest() { manual_seed(0); }
  ~FreshTest() override {
    set_tf32(false);
    set_deterministic(false);
    set_vendor_kernels(false);
  }
};

class GpuTest : public FreshTest {
 protected:
  void SetUp() override { WEFT_NEEDS_GPU() }
};

class DeviceTest : public FreshTest, public ::testing::WithParamInterface<Device> {
 protected:
  void SetUp() override {
    if (device().is_cuda()) {
      WEFT_NEEDS_GPU()
    }
  }

  static Device device() { return GetParam(); }
  static TensorOptions on(DType dtype = kFloat32) { return {dtype, device()}; }
  static TensorOptions leaf(DType dtype = kFloat32) { return {dtype, device(), true}; }
  // Small enough that their sums and products are exact in any order.
  static Tensor whole_numbers(const Shape& sizes) { return randint(-9, 10, sizes, on()).to(kFloat32); }
};

}  // namespace weft::testing
