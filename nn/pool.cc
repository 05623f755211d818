#include "weft/nn/pool.h"

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/nn/pool_problem.h"

namespace weft::nn {
namespace {

using kernels::Expr;

constexpr PerDevice kPool("pool2d", cpu::prepare_pool, WEFT_IF_CUDA(cuda::prepare_pool));

// Attributes: the pooling's own, then the image's width.
constexpr kernels::Formula kChoicesToIndices("max_pool2d", [](kernels::Builder& b) {
  b.iterate(b.output(0).sizes());
  const auto attribute = [&](int number) { return b.constant(b.attribute(number), kInt64); };
  const Expr choice = b.load(0), i = floor_divide(cast(choice, kInt64), attribute(7)), j = choice - i * attribute(7);
  const Expr y = b.index(2) * attribute(4) - attribute(5) + i * attribute(6),
             x = b.index(3) * attribute(8) - attribute(9) + j * attribute(10);
  b.store(0, y * attribute(11) + x);
});

// kChosenTransposed for windows that tile the image exactly. It is then elementwise, and so can fuse. Inputs: the
// pooled values and their choices.
constexpr kernels::Formula kSpreadToChoices("pool2d", [](kernels::Builder& b) {
  const Shape &pooled = b.input(0).sizes(), &full = b.output(0).strides();
  const int64_t height = b.output(0).sizes()[2] / pooled[2], width = b.output(0).sizes()[3] / pooled[3];
  b.iterate(pooled + Shape{height, width});
  const auto load = [&](int input) { return b.load(input, b.input(input).strides() + Shape{0, 0}); };
  const Expr is_chosen = load(1) == b.index({0, 0, 0, 0, width, 1});
  b.store(0, {full[0], full[1], full[2] * height, full[3] * width, full[2], full[3]}, where(is_chosen, load(0), 0));
});

bool tiles_exactly(const PoolAxis& axis, int64_t length) {
  return axis.stride == axis.size && axis.padding == 0 && axis.dilation == 1 && length % axis.size == 0;
}

struct Pooling {
  const char* op;
  PoolWindow window;
  bool is_channels_last;

  Shape strides(const Shape& sizes) const {
    return is_channels_last ? channels_last_strides(sizes) : contiguous_strides(sizes);
  }

  // kMax writes `choices`, if they are defined, and the other passes read them.
  Tensor run(PoolPass pass, const Tensor& x, const Shape& sizes, const Tensor& choices) const {
    const DType dtype = x.device().is_cpu() ? kernels::compute_type(x.dtype()) : x.dtype();
    const Tensor in = kernels::arranged(x, dtype, strides(x.sizes())), none;
    Tensor out = allocate(op, sizes, strides(sizes), dtype, x.device());
    const bool is_max = pass == PoolPass::kMax;
    // The CPU's tiles would be as small as a window.
    const bool is_elementwise = pass == PoolPass::kChosenTransposed && x.device().is_cuda() &&
                                tiles_exactly(window.down, sizes[2]) && tiles_exactly(window.across, sizes[3]);
    if (is_elementwise) {
      submit({kSpreadToChoices, {in, choices}, {out}});
    } else if (out.numel() > 0) {
      submit({kPool,
              {in, is_max ? none : choices},
              {out, is_max ? choices : none},
              PoolProblem::attributes(pass, window, is_channels_last)});
    }
    out = kernels::arranged(out, x.dtype(), out.strides());
    if (!autograd::tracks({x})) return out;
    using enum PoolPass;
    const PoolPass adjoint = choices.defined() ? (is_transposed(pass) ? kChosen : kChosenTransposed)
                                               : (is_transposed(pass) ? kAverage : kAverageTransposed);
    autograd::record(op, {out}, {x}, [*this, adjoint, sizes = x.sizes(), choices](const Tensor& grad) {
      return run(adjoint, grad, sizes, choices);
    });
    return out;
  }
};

int64_t pooled_length(int64_t length, const PoolAxis& axis, bool ceil_mode) {
  const int64_t slack = length + 2 * int64_t{axis.padding} - int64_t{axis.dilation} * (axis.size - 1) - 1 +
                        (ceil_mode ? axis.stride - 1 : 0);
  if (slack < 0 || length == 0) return 0;
  // The last window must not start in the padding.
  const int64_t count = slack / axis.stride + 1;
  return (count - 1) * axis.stride >= length + axis.padding ? count - 1 : count;
}

std::pair<Pooling, Shape> plan(const char* op, const Tensor& x, Pair size, const MaxPoolOptions& o,
                               bool counts_padding) {
  const Pair stride = o.stride.value_or(size);
  constexpr int64_t kLimit = 1 << 29;  // The kernels count within an image's side in 32 bits.
  if (!size.is_at_least(1) || !stride.is_at_least(1) || !o.padding.is_at_least(0) || !o.dilation.is_at_least(1) ||
      std::max({size.h * size.w, size.h * o.dilation.h, size.w * o.dilation.w}) > kLimit) {
    fail(op, "window ", size, ", stride ", stride, ", padding ", o.padding, " or dilation ", o.dilation,
         " is out of range");
  }
  if (2 * o.padding.h > size.h || 2 * o.padding.w > size.w)
    fail(op, "padding ", o.padding, " is more than half of window ", size);
  if (x.dim() != 4 || std::max({x.size(1), x.size(2), x.size(3)}) > kLimit) {
    fail(op, "expected (N, C, H, W) or (C, H, W) with sides up to 2^29, but the shape is ", x.sizes());
  }
  const auto axis = [&](int64_t Pair::* side) {
    return PoolAxis{static_cast<int>(size.*side), static_cast<int>(stride.*side), static_cast<int>(o.padding.*side),
                    static_cast<int>(o.dilation.*side)};
  };
  const PoolWindow window{axis(&Pair::h), axis(&Pair::w), counts_padding};
  const Shape sizes{x.size(0), x.size(1), pooled_length(x.size(2), window.down, o.ceil_mode),
                    pooled_length(x.size(3), window.across, o.ceil_mode)};
  if (sizes[2] == 0 || sizes[3] == 0) fail(op, "window ", size, " does not fit within shape ", x.sizes());
  return {{op, window, x.size(1) > 1 && x.layout().memory_order().back() == 1}, sizes};
}

ValuesAndIndices max_pool(const Tensor& x, Pair window, const MaxPoolOptions& options, bool wants_indices) {
  check_floating("max_pool2d", x);
  if (x.dim() == 3) {
    const auto [values, indices] = max_pool(x.unsqueeze(0), window, options, wants_indices);
    return {values.squeeze(0), wants_indices ? indices.squeeze(0) : indices};
  }
  const auto [pooling, sizes] = plan("max_pool2d", x, window, options, false);
  Tensor choices;
  if (wants_indices || autograd::tracks({x}))
    choices = allocate(pooling.op, sizes, pooling.strides(sizes), PoolProblem::choice_type(pooling.window), x.device());
  ValuesAndIndices result{pooling.run(PoolPass::kMax, x, sizes, choices)};
  if (!wants_indices) return result;
  result.indices = allocate_like(choices, kInt64);
  const Shape attributes = Shape(PoolProblem::attributes(PoolPass::kMax, pooling.window, false)) + Shape{x.size(3)};
  submit({kChoicesToIndices, {choices}, {result.indices}, {attributes.begin(), attributes.end()}});
  return result;
}

}  // namespace

Tensor max_pool2d(const Tensor& x, Pair window, MaxPoolOptions options) {
  return max_pool(x, window, options, false).values;
}

ValuesAndIndices max_pool2d_with_indices(const Tensor& x, Pair window, MaxPoolOptions options) {
  return max_pool(x, window, options, true);
}

Tensor avg_pool2d(const Tensor& x, Pair window, AvgPoolOptions options) {
  check_floating("avg_pool2d", x);
  if (x.dim() == 3) return avg_pool2d(x.unsqueeze(0), window, options).squeeze(0);
  const auto [pooling, sizes] =
      plan("avg_pool2d", x, window, {options.stride, options.padding, 1, options.ceil_mode}, options.count_include_pad);
  return pooling.run(PoolPass::kAverage, x, sizes, {});
}

}  // namespace weft::nn
