// NVRTC needs no GPU, so these run wherever there is a CUDA toolkit.

#include "weft/kernels/builder.h"
#include "weft/kernels/cuda/compiler.h"
#include "weft/kernels/cuda/generator.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using kernels::Builder;
using kernels::Expr;
using kernels::cuda::Generated;

Generated generate(const Layout& layout, DType dtype, DimMask reduced, Expr (*formula)(const Expr&)) {
  const Signature signature{
      kCuda, {{true, dtype, layout, 16}}, {{true, dtype, {layout.sizes, contiguous_strides(layout.sizes)}, 16}}};
  Builder b("test", signature);
  b.iterate(layout.sizes, reduced);
  b.store(0, formula(b.load(0)));
  return kernels::cuda::generate(b.finish(), {.multiprocessors = 132});
}

Layout dense(const Shape& sizes) { return {sizes, contiguous_strides(sizes)}; }
Expr pointwise(const Expr& x) { return tanh(x) * x + 1; }
Expr two_passes(const Expr& x) { return (x - squared_deviations(x)) / sum_exp(x); }

void expect_compiles(const Generated& generated, size_t kernel_count) {
  EXPECT_EQ(generated.kernels.size(), kernel_count);
  for (const auto& kernel : generated.kernels) {
    for (const int architecture : {80, 90}) {
      EXPECT_THAT(kernels::cuda::compile_to_cubin(source_of("test", kernel, 1), architecture),
                  ::testing::StartsWith("\177ELF"));
    }
  }
}

TEST(Nvrtc, CompilesEachKernelShape) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat64, kComplex64})
    expect_compiles(generate(dense({1001}), dtype, 0, pointwise), 1);
  expect_compiles(generate({{512, 512}, {1, 512}}, kFloat32, 0, pointwise), 1);
  expect_compiles(generate(dense({1 << 20, 1 << 12}), kFloat32, 0, pointwise), 1);
  expect_compiles(generate(dense({4096, 768}), kBFloat16, 2, two_passes), 1);
  expect_compiles(generate(dense({4096, 100'000}), kFloat32, 2, two_passes), 1);
  expect_compiles(generate(dense({100'000, 64}), kBFloat16, 1, two_passes), 2);
  expect_compiles(generate(dense({1 << 24}), kFloat64, 1, two_passes), 2);
}

TEST(Nvrtc, CompilesEveryRealFunction) {
  const auto all = [](const Expr& x) {
    Expr total = x;
#define WEFT_ADD(op, function, arguments, ...)               \
  if ((info(kernels::Op::op).domain & kernels::kReals) != 0) \
    total = total + real((arguments) == 1 ? apply(kernels::Op::op, x) : apply(kernels::Op::op, x, total));
    WEFT_SCALAR_OPS(WEFT_ADD)
    WEFT_LIBRARY_OPS(WEFT_ADD)
#undef WEFT_ADD
    return total;
  };
  for (const DType dtype : {kFloat32, kFloat64}) expect_compiles(generate(dense({1001}), dtype, 0, all), 1);
}

TEST(Nvrtc, TensorsOfOtherSizesShareAKernel) {
  const auto source = [](int64_t rows) {
    return source_of("test", generate(dense({rows, 768}), kFloat32, 2, two_passes).kernels[0], 1);
  };
  EXPECT_EQ(source(20000), source(31234));
}

TEST(Nvrtc, ReportsTheCompilersMessage) {
  EXPECT_REFUSED(kernels::cuda::compile_to_cubin("int x = y;", 90), "nvrtc", "\"y\" is undefined");
}

}  // namespace
}  // namespace weft::testing
