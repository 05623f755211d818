#include "weft/linalg/batched/batched_lu.h"

#include <bit>
#include <format>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/schedule.h"
#include "weft/linalg/batched/blocked_source.h"
#include "weft/linalg/batched/factor_source.h"
#include "weft/linalg/batched/shapes.h"
#include "weft/linalg/batched/solve_source.h"

namespace weft::linalg::batched {
namespace {

using kernels::ceil_div;
using kernels::cuda::prepare_kernel;

constexpr int kWarp = 32, kThreads = 128, kMostThreads = 1024, kTile = 32;
constexpr int64_t kLargestSolved = 128;

// A block's registers hold 256 KiB, which a complex128 matrix of 128 would fill.
int64_t largest_in_registers(DType dtype) { return dtype == kComplex128 ? 96 : 128; }
int group_for(int64_t n) { return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(n), kWarp)); }

// Every operand here is (matrices, rows, columns).
MatrixStrides strides_of(const OperandSpec& operand) {
  return {operand.strides()[0], operand.strides()[1], operand.strides()[2]};
}

std::unique_ptr<Executable> prepare_factor(const Signature& signature) {
  const OperandSpec& a = signature.inputs[0];
  const int64_t count = a.sizes()[0], n = a.sizes()[1], bytes = itemsize(a.dtype);
  const int group = group_for(n);
  // About 64 registers of the matrix per thread. A few matrices finish sooner with more warps each.
  const int64_t bytes_per_thread = count < 256 ? 64 : 256;
  const auto spread =
      static_cast<int>(std::bit_ceil<uint64_t>(ceil_div(ceil_div(n, kWarp) * n * bytes, bytes_per_thread)));
  const int warps = n <= kWarp ? 1 : std::clamp(spread, 2, 16), threads = warps == 1 ? kThreads : warps * kWarp;
  const MatrixStrides strides = strides_of(a);
  int64_t vector = warps == 1 && strides.column == 1 ? a.alignment / bytes : 1;
  while ((n | strides.row | strides.matrix) % vector != 0) vector /= 2;
  return prepare_kernel(signature,
                        {embedded::kFactor, std::format("factor_in_registers<{}, {}, {}, {}>", n, group, warps, vector),
                         "FactorShape", ceil_div(count * group * warps, threads), threads},
                        FactorShape{count, strides});
}

std::unique_ptr<Executable> prepare_solve(const Signature& signature) {
  const OperandSpec& x = signature.outputs[0];
  const int64_t count = x.sizes()[0], n = x.sizes()[1], columns = x.sizes()[2];
  const int group = group_for(n);
  const int64_t each =
      std::min<int64_t>(static_cast<int64_t>(std::bit_ceil<uint64_t>(columns)), x.dtype == kComplex128 ? 4 : 8);
  return prepare_kernel(
      signature,
      {embedded::kSolve,
       std::format("solve_in_registers<{}, {}, {}, {}>", ceil_div(n, group), group, each, signature.attributes[0] != 0),
       "SolveShape", ceil_div(count * ceil_div(columns, each) * group, kThreads), kThreads},
      SolveShape{static_cast<int>(n), count, columns, strides_of(signature.inputs[0]), strides_of(signature.inputs[1]),
                 strides_of(signature.inputs[2])});
}

// The widest panel that a block can hold in half of its registers.
struct Blocking {
  Blocking(int64_t n, DType dtype)
      : threads(static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(n), kMostThreads))),
        rows(ceil_div(n, threads)),
        width(static_cast<int>(std::bit_floor<uint64_t>(
            std::min<int64_t>({kWarp, 256 / itemsize(dtype), (128 << 10) / (threads * rows * itemsize(dtype))})))) {}

  int threads;
  int64_t rows;
  int width;
};

// The attribute is the panel's first column.
template <bool kIsPanel>
std::unique_ptr<Executable> prepare_blocked(const Signature& signature) {
  const OperandSpec& lu = signature.inputs[0];
  const int64_t count = lu.sizes()[0];
  const auto n = static_cast<int>(lu.sizes()[1]), start = static_cast<int>(signature.attributes[0]);
  const auto [threads, rows, width] = Blocking(n, lu.dtype);
  const kernels::cuda::HandWritten panel{
      embedded::kBlocked, std::format("factor_panel<{}, {}, {}>", width, rows, threads), "PanelShape", count, threads},
      rest{embedded::kBlocked, std::format("apply_panel<{}, {}, {}>", width, kTile, kThreads), "PanelShape",
           count * ceil_div(n, kTile), kThreads};
  return prepare_kernel(signature, kIsPanel ? panel : rest, PanelShape{n, start, std::min(width, n - start)});
}

constexpr PerDevice kFactor("lu_factor", nullptr, prepare_factor), kSolve("lu_solve", nullptr, prepare_solve),
    kPanel("lu_factor", nullptr, prepare_blocked<true>), kApplyPanel("lu_update", nullptr, prepare_blocked<false>);

// With one batch dimension, after a copy if the strides do not allow that.
Tensor flat_batch(const Tensor& x) {
  const Shape sizes{x.sizes().slice(0, x.dim() - 2).product(), x.size(-2), x.size(-1)};
  if (const std::optional<Shape> strides = x.layout().view_strides(sizes))
    return alias(x, {sizes, *strides, x.layout().offset});
  return flat_batch(kernels::packed(x));
}

bool is_allowed(const Tensor& x) { return x.device().is_cuda() && !settings().vendor_kernels; }

}  // namespace

bool should_factor(const Tensor& a) {
  constexpr int kLeastWidth = 8;
  const int64_t n = a.size(-1), count = a.numel() / (n * n);
  // cuSOLVER spreads one large matrix over the whole GPU, where a panel here has one block.
  return is_allowed(a) && (n <= kLargestSolved ||
                           (count > std::max<int64_t>(n / 512, 1) && Blocking(n, a.dtype()).width >= kLeastWidth));
}

bool should_solve(const Tensor& lu) { return is_allowed(lu) && lu.size(-1) <= kLargestSolved; }

void factor(const Tensor& a, const Tensor& lu, const Tensor& pivots, const Tensor& info) {
  const int64_t n = a.size(-1);
  const Tensor matrices = flat_batch(lu);
  if (n <= largest_in_registers(a.dtype())) {
    const Tensor input = flat_batch(a);
    return submit({kFactor, {input}, {matrices, pivots, info}});
  }
  kernels::copy(lu, a);
  const int64_t width = Blocking(n, a.dtype()).width;
  const Tensor moves = allocate(kPanel.name(), {matrices.size(0), 2 * width}, kInt32, a.device());
  for (int64_t start = 0; start < n; start += width) {
    submit({kPanel, {matrices, pivots, info}, {matrices, pivots, info, moves}, {start}});
    submit({kApplyPanel, {matrices, moves}, {matrices}, {start}});
  }
}

void solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, const Tensor& x, bool adjoint) {
  const Tensor factors = flat_batch(lu), right = flat_batch(b), out = flat_batch(x);
  const Tensor swaps =
      flat_batch(alias(pivots, {pivots.sizes() + Shape{1}, pivots.strides() + Shape{1}, pivots.layout().offset}));
  submit({kSolve, {factors, swaps, right}, {out}, {adjoint}});
}

}  // namespace weft::linalg::batched
