// Interpolation and adaptive pooling. Along one dimension, each is a banded matrix, and so is its transpose. One small
// kernel lists the bands, and one applies them by gathering, so that gradients need no atomic additions.

#include <cmath>

#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/formula.h"
#include "weft/kernels/schedule.h"
#include "weft/nn/interpolate.h"
#include "weft/nn/pool.h"

namespace weft::nn {
namespace {

using kernels::Builder;
using kernels::Expr;

enum class Filter : uint8_t { kNearest, kLinear, kArea };

// The matrix's entry for an output and a source position. Scalars: the two lengths, then the step and the offset that
// place an output among the sources.
Expr entry(Builder& b, const Expr& output, const Expr& source) {
  const Expr sources = b.scalar(0, kInt64), outputs = b.scalar(1, kInt64);
  Expr weight;
  if (const auto filter = static_cast<Filter>(b.attribute(0)); filter == Filter::kNearest) {
    // In float32, so as to choose the very pixels that PyTorch does.
    weight = source == minimum(cast(floor(cast(output, kFloat32) * b.scalar(2, kFloat32)), kInt64), sources - 1);
  } else if (filter == Filter::kLinear) {
    const Expr place = cast(output, kFloat64) * b.scalar(2, kFloat64) + b.scalar(3, kFloat64);
    weight = maximum(1 - abs(minimum(maximum(place, 0), sources - 1) - source), 0);
  } else {
    const auto bound = [&](const Expr& x) { return apply(kernels::Op::kFloorQuotient, x, outputs); };
    const Expr first = bound(output * sources), end = bound((output + 1) * sources + outputs - 1);
    weight = where((source >= first) & (source < end), 1 / cast(end - first, kFloat64), 0);
  }
  return where((source >= 0) & (source < sources) & (output >= 0) & (output < outputs), cast(weight, kFloat64), 0);
}

// For each row, searches a window for the first entry that is not 0, and lists the columns and entries from there on.
// The second attribute transposes. Scalars 4 and 5 place the window.
constexpr kernels::Formula kBands("resample_bands", [](Builder& b) {
  b.iterate(b.output(0).sizes(), 0b10);
  const Expr row = cast(b.index(0), kInt64), tap = cast(b.index(1), kInt64);
  const auto at = [&](const Expr& column) {
    return b.attribute(1) != 0 ? entry(b, column, row) : entry(b, row, column);
  };
  const Expr searched = cast(floor(cast(row, kFloat64) * b.scalar(4, kFloat64) - b.scalar(5, kFloat64)), kInt64) + tap;
  const Expr column = amin(where(at(searched) > 0, searched, b.scalar(0, kInt64) + b.scalar(1, kInt64))) + tap;
  b.store(0, where(at(column) > 0, column, -1));
  b.store(1, at(column));
});

constexpr int64_t kMostUnrolled = 8;

// Inputs: x, and the columns and entries, both (rows, taps). The attribute is the dimension.
constexpr kernels::Formula kApply("resample", [](Builder& b) {
  const auto dim = static_cast<int>(b.attribute(0));
  const int rank = b.output(0).sizes().size();
  const int64_t taps = b.input(1).sizes()[1];
  const bool loops = taps > kMostUnrolled;
  const Shape extra = Shape::filled(loops ? 1 : 0, 0), &table = b.input(1).strides();
  b.iterate(b.output(0).sizes() + Shape::filled(extra.size(), taps), loops ? 1 << rank : 0);
  const Shape along = Shape::filled(rank, 0).with(dim, table[0]) + Shape::filled(extra.size(), table[1]);
  const auto term = [&](int64_t tap) {
    const Expr column = b.load(1, along, tap * table[1]);
    const Expr value = b.gather(0, b.input(0).strides().with(dim, 0) + extra, column, b.input(0).strides()[dim]);
    return value * b.load(2, along, tap * table[1]);
  };
  if (loops) return b.store_kept(0, sum(term(0)));
  Expr total = term(0);
  for (int64_t tap = 1; tap < taps; ++tap) total = total + term(tap);
  b.store(0, total);
});

struct Resampling {
  const char* op;
  Filter filter;
  int dim;
  int64_t sources, outputs;
  // Output o lies at source position o * step + offset.
  double step, offset = 0;

  // At least as many as any row of the matrix, or of its transpose, has entries.
  int64_t taps(bool transposed) const {
    const int64_t rows = transposed ? sources : outputs, columns = transposed ? outputs : sources;
    if (filter == Filter::kArea) return std::min(kernels::ceil_div(columns, rows) + (columns % rows != 0), columns);
    const int64_t support = filter == Filter::kLinear ? 2 : 1;
    if (!transposed) return support;
    int exponent = 0;
    const bool is_exact = std::frexp(step, &exponent) == 0.5;
    return static_cast<int64_t>(std::min<double>(std::ceil(static_cast<double>(support) / step) + (is_exact ? 0 : 2),
                                                 static_cast<double>(columns)));
  }

  Tensor operator()(const Tensor& x, bool transposed = false) const {
    const Shape sizes = x.sizes().with(dim, transposed ? sources : outputs);
    Tensor out = allocate(op, sizes, ordered_strides(sizes, x.layout().memory_order()), x.dtype(), x.device());
    if (out.numel() > 0) write(out, x, transposed);
    return autograd::derived(op, std::move(out), x,
                             [*this, transposed](const Tensor& grad) { return (*this)(grad, !transposed); });
  }

  void write(const Tensor& out, const Tensor& x, bool transposed) const {
    const int64_t rows = out.size(dim), count = taps(transposed);
    // A row's entries start within two rows' worth of columns from the diagonal.
    const double slope = transposed ? std::min(1 / step, static_cast<double>(outputs)) : step, margin = 2 * slope + 2;
    const Shape window{rows, count + 2 * static_cast<int64_t>(margin)};
    const Tensor columns = allocate(op, window, kInt64, x.device()),
                 entries = allocate(op, window, kernels::compute_type(x.dtype()), x.device());
    submit({kBands,
            {},
            {columns, entries},
            {static_cast<int64_t>(filter), transposed},
            {sources, outputs, step, offset, slope, margin}});
    const Tensor used_columns = columns.narrow(1, 0, count), used_entries = entries.narrow(1, 0, count);
    submit({kApply, {x, used_columns, used_entries}, {out}, {dim}});
  }
};

// The last dimension gathers single elements, so it goes at the end where the tensor is smaller.
Tensor resample(const Tensor& x, std::vector<Resampling> passes) {
  std::erase_if(passes, [](const Resampling& pass) { return pass.sources == pass.outputs && pass.step == 1; });
  if (passes.empty()) return x.clone();
  if (passes.back().outputs > passes.back().sources) std::ranges::reverse(passes);
  Tensor value = x;
  for (const Resampling& pass : passes) value = pass(value);
  return value;
}

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  constexpr const char* kOp = "interpolate";
  const auto& [size, factor, mode, align_corners] = options;
  check_floating(kOp, x);
  if (size.empty() != factor.has_value()) fail(kOp, "needs either a size or a scale_factor");
  if (x.dim() < 3 || (!factor && size.size() != x.dim() - 2))
    fail(kOp, "size ", size, " does not fit the dimensions after (N, C) of shape ", x.sizes());
  if (factor && !(*factor > 0 && *factor <= 1 << 20)) fail(kOp, "scale_factor ", *factor, " is out of range");
  if (mode == Interpolation::kBilinear && x.dim() != 4)
    fail(kOp, "kBilinear needs (N, C, H, W), but the shape is ", x.sizes());
  if (align_corners && mode == Interpolation::kNearest) fail(kOp, "align_corners means nothing for kNearest");
  std::vector<Resampling> passes;
  for (int dim = 2; dim < x.dim(); ++dim) {
    const int64_t sources = x.size(dim);
    const int64_t outputs =
        factor ? static_cast<int64_t>(std::min<double>(static_cast<double>(sources) * *factor, kMaxElements))
               : size[dim - 2];
    if (sources < 1 || outputs < 1)
      fail(kOp, "cannot resize dimension ", dim, " of shape ", x.sizes(), " to ", outputs);
    // As in PyTorch, keeping a length overrules the factor, and so does doubling it with kNearest.
    const bool is_whole = outputs == sources || (outputs == 2 * sources && mode == Interpolation::kNearest);
    double step = factor && !is_whole ? 1 / *factor : ratio(sources, outputs);
    if (align_corners) step = ratio(sources - 1, std::max<int64_t>(outputs - 1, 1));
    passes.push_back({kOp, mode == Interpolation::kNearest ? Filter::kNearest : Filter::kLinear, dim, sources, outputs,
                      step, align_corners ? 0 : (step - 1) / 2});
  }
  return resample(x, passes);
}

Tensor adaptive_avg_pool2d(const Tensor& x, Pair output_size) {
  constexpr const char* kOp = "adaptive_avg_pool2d";
  check_floating(kOp, x);
  if (x.dim() < 3 || x.dim() > 4 || x.size(-2) * x.size(-1) == 0 || !output_size.is_at_least(1))
    fail(kOp, "cannot pool shape ", x.sizes(), " to ", output_size, "; expected (N, C, H, W) or (C, H, W)");
  if (output_size.h == 1 && output_size.w == 1) return x.mean({-2, -1}, true);
  const auto pass = [&](int dim, int64_t outputs) {
    return Resampling{kOp, Filter::kArea, dim, x.size(dim), outputs, ratio(x.size(dim), outputs)};
  };
  return resample(x, {pass(x.dim() - 2, output_size.h), pass(x.dim() - 1, output_size.w)});
}

}  // namespace weft::nn
