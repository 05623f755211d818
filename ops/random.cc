#include "weft/ops/random.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "weft/autograd/views.h"
#include "weft/kernels/formula.h"
#include "weft/kernels/random.h"
#include "weft/kernels/sort.h"
#include "weft/ops/making.h"
#include "weft/ops/reduce.h"
#include "weft/ops/sort.h"

namespace weft {
namespace {

using kernels::Builder;
using kernels::Expr;
using kernels::Formula;

constexpr Formula kUniform("rand", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, draw_uniform(b, b.output(0).dtype));
});

// Scalars after the counter: the two ends. A value that rounds up to the excluded end wraps to the other.
constexpr Formula kUniformBetween("uniform_", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const DType dtype = b.output(0).dtype, wide = kernels::compute_type(dtype);
  const Expr low = b.scalar(1, wide), high = b.scalar(2, wide);
  const Expr value = cast(low + (high - low) * draw_uniform(b, wide), dtype);
  b.store(0, where(value < cast(high, dtype), value, low));
});

// sqrt(squared_radius) * cos(2 pi t), for |t| <= 1/2. These ranges spare float32 the library's special cases.
Expr polar_x(const Expr& squared_radius, const Expr& t) {
  if (t.dtype() == kFloat64) return sqrt(squared_radius) * cos(t * (2 * std::numbers::pi));
  // A least-squares fit of sin(2 pi s) / s in s^2, for |s| <= 1/4. The sine is within 1e-8.
  constexpr std::array kSine = {6.28318516, -41.34165493, 81.60099819, -76.54965682, 39.53581371};
  const Expr s = 0.25 - abs(t);
  return squared_radius * rsqrt(maximum(squared_radius, 0x1p-60)) * (s * polynomial(square(s), kSine));
}

// The Box-Muller transform.
Expr draw_normal(Builder& b) {
  b.iterate(b.output(0).sizes());
  const DType dtype = kernels::compute_type(real_type(b.output(0).dtype));
  const Expr bits = draw_bits(b), u = draw_uniform(b, dtype);
  // In [-1/2, 1/2). Centring the integer saves a GPU an instruction.
  const Expr turn = dtype == kFloat64 ? unit_fraction(random_bits(bits), 11, 53, dtype) - 0.5
                                      : cast(cast((bits >> 8) & 0xffffff, kInt32) - 0x800000, dtype) * 0x1p-24;
  const Expr angle = turn * (2 * std::numbers::pi), energy = -log(1 - u);
  return is_complex(b.output(0).dtype) ? make_complex(sqrt(energy) * cos(angle), sqrt(energy) * sin(angle))
                                       : polar_x(2 * energy, turn);
}

constexpr Formula kStandardNormal("randn", [](Builder& b) { b.store(0, draw_normal(b)); });

// Scalars after the counter: the mean and the deviation.
constexpr Formula kNormal("normal_", [](Builder& b) {
  const Expr value = draw_normal(b);
  b.store(0, b.scalar(1, real(value).dtype()) + b.scalar(2, real(value).dtype()) * value);
});

// Scalars after the counter: the lowest value and the count of values. The attribute says if the count is large.
constexpr Formula kInteger("randint", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr bits = draw_bits(b), count = b.scalar(2, kInt64);
  constexpr int64_t kLowHalf = 0xffffffff;
  // The top 64 bits of a 64 x 31-bit product, which needs no division.
  const Expr scaled = (((bits >> 32) & kLowHalf) * count + (((bits & kLowHalf) * count) >> 32)) >> 32;
  b.store(0, b.scalar(1, kInt64) + (b.attribute(0) != 0 ? remainder(bits, count) : scaled));
});

constexpr Formula kBits("randperm", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  b.store(0, draw_bits(b));
});

// `x` where `ok`. Anywhere else it reports the position along the last dimension, and gives 0.
Expr checked(Builder& b, const Expr& x, const Expr& ok, const char* message) {
  return where(require(b.index(std::max(b.sizes().size() - 1, 0)), ok, 0, message) < 0, 0, x);
}

constexpr Formula kBernoulli("bernoulli", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const Expr p = b.load(0);
  b.store(0, draw_uniform(b, p.dtype()) <
                 checked(b, p, (p >= 0) & (p <= 1), "the probability in column {} is not from 0 to 1"));
});

// The attribute is how many weights of a row must be positive.
Expr checked_weights(Builder& b) {
  b.iterate(b.input(0).sizes(), 1 << (b.input(0).sizes().size() - 1));
  const Expr given = b.load(0);
  const Expr weight =
      checked(b, given, (given >= 0) & (given < kernels::kInfinity), "weight {} is negative, infinite or NaN");
  const Expr positive = sum(weight > 0), wanted = b.constant(b.attribute(0), kInt64);
  return where(require(positive, positive >= wanted, wanted, "a row has {} positive weights, but needs {}") < 0, 0,
               weight);
}

constexpr Formula kWeights("multinomial", [](Builder& b) { b.store(0, checked_weights(b)); });

// The largest of log(weight) plus Gumbel noise are a sample without replacement.
constexpr Formula kPerturbed("multinomial", [](Builder& b) {
  const Expr weight = checked_weights(b), u = draw_uniform(b, weight.dtype());
  b.store(0, log(weight) - log(-log(maximum(u, 0x1p-60))));
});

// A binary search of the running sums for the first that exceeds a uniform fraction of the total.
constexpr Formula kSearch("multinomial", [](Builder& b) {
  b.iterate(b.output(0).sizes());
  const int last = b.sizes().size() - 1;
  const int64_t categories = b.input(0).sizes()[last];
  const Shape strides = b.input(0).strides().with(last, 0);
  const Expr highest = b.constant(categories - 1, kInt64);
  const Expr target = draw_uniform(b, kFloat64) * b.gather(0, strides, highest, 1);
  Expr found = b.constant(0, kInt64);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(categories)); step > 0; step /= 2) {
    const Expr next = minimum(found + step, highest);
    found = where(b.gather(0, strides, next - 1, 1) <= target, next, found);
  }
  b.store(0, found);
});

void draw(const Formula& formula, const Tensor& out, const Generator& generator, const Scalar& first = 0,
          const Scalar& second = 0, int64_t attribute = 0) {
  submit({formula, {}, {out}, {attribute}, {generator.reserve(out.numel()), first, second}});
}

bool is_finite_in(DType dtype, std::initializer_list<double> values) {
  const double largest = dtype == kFloat64 ? DBL_MAX : dtype == kFloat16 ? 65504 : FLT_MAX;
  return std::ranges::all_of(values, [&](double value) { return std::abs(value) <= largest; });
}

// Rounding to `dtype` would make some integers likelier than others, and leave the range.
void check_holds_integers(const char* op, int64_t lowest, int64_t highest, DType dtype) {
  check_fits(op, lowest, dtype);
  check_fits(op, highest, dtype);
  if (dtype != kBool && !is_inexact(dtype)) return;
  const int digits = real_type(dtype) == kFloat64 ? 53 : dtype == kFloat16 ? 11 : dtype == kBFloat16 ? 8 : 24;
  const int64_t limit = dtype == kBool ? 1 : int64_t{1} << digits;
  if (highest > limit || lowest < (dtype == kBool ? 0 : -limit))
    fail(op, dtype, " cannot hold every integer from ", lowest, " to ", highest);
}

const Tensor& redraw(const char* op, const Formula& formula, const Tensor& x, double first, double second) {
  const bool tracked = autograd::check_write(op, x, {});
  draw(formula, x, Generator::global(), first, second);
  if (tracked) autograd::record_write(op, x, {});
  return x;
}

}  // namespace

Tensor rand(const Shape& sizes, TensorOptions options, const Generator& generator) {
  return make("rand", sizes, options, kFloat32, [&](const Tensor& out) {
    check_floating("rand", out);
    draw(kUniform, out, generator);
  });
}

Tensor randn(const Shape& sizes, TensorOptions options, const Generator& generator) {
  return make("randn", sizes, options, kFloat32, [&](const Tensor& out) {
    check_inexact("randn", out);
    draw(kStandardNormal, out, generator);
  });
}

Tensor randint(int64_t low, int64_t high, const Shape& sizes, TensorOptions options, const Generator& generator) {
  int64_t count = 0;
  if (low >= high || __builtin_sub_overflow(high, low, &count))
    fail("randint", "cannot draw from [", low, ", ", high, ")");
  return make("randint", sizes, options, kInt64, [&](const Tensor& out) {
    check_holds_integers("randint", low, high - 1, out.dtype());
    draw(kInteger, out, generator, low, count, count >> 31 != 0 ? 1 : 0);
  });
}

Tensor randperm(int64_t count, TensorOptions options, const Generator& generator) {
  const Tensor keys = allocate("randperm", {count}, kInt64, options.device);
  check_holds_integers("randperm", 0, std::max<int64_t>(count - 1, 0), options.dtype.value_or(kInt64));
  draw(kBits, keys, generator);
  const Tensor order = count == 0 ? keys : kernels::argsort_random(keys);
  return order.to(options.dtype.value_or(kInt64)).requires_grad_(options.requires_grad);
}

Tensor bernoulli(const Tensor& probabilities, const Generator& generator) {
  check_floating("bernoulli", probabilities);
  Tensor out = allocate_like(probabilities, probabilities.dtype());
  submit({kBernoulli, {probabilities}, {out}, {}, {generator.reserve(out.numel())}});
  return out;
}

Tensor multinomial(const Tensor& weights, int64_t count, bool replacement, const Generator& generator) {
  check_floating("multinomial", weights);
  if (weights.dim() < 1 || weights.dim() > 2 || count <= 0 || weights.size(-1) < (replacement ? 1 : count)) {
    fail("multinomial", "cannot draw ", count, replacement ? " with" : " without",
         " replacement from weights of shape ", weights.sizes());
  }
  const bool searches = replacement && count > 1;
  const Tensor scores = allocate("multinomial", weights.sizes(),
                                 searches ? kFloat64 : kernels::compute_type(weights.dtype()), weights.device());
  if (!searches) {
    submit({kPerturbed, {weights}, {scores}, {count}, {generator.reserve(scores.numel())}});
    return count == 1 ? argmax(scores, -1, true) : topk(scores, count).indices;
  }
  submit({kWeights, {weights}, {scores}, {1}});
  const Tensor totals = cumsum(scores, -1);
  Tensor out = allocate("multinomial", weights.sizes().with(weights.dim() - 1, count), kInt64, weights.device());
  submit({kSearch, {totals}, {out}, {}, {generator.reserve(out.numel())}});
  return out;
}

const Tensor& Tensor::uniform_(double low, double high) const {
  check_floating("uniform_", *this);
  if (!(low <= high) || !is_finite_in(dtype(), {low, high, high - low}))
    fail("uniform_", "cannot draw ", dtype(), " from [", low, ", ", high, ")");
  return redraw("uniform_", kUniformBetween, *this, low, high);
}

const Tensor& Tensor::normal_(double mean, double deviation) const {
  check_inexact("normal_", *this);
  if (deviation < 0 || !is_finite_in(real_type(dtype()), {mean, deviation}))
    fail("normal_", "cannot draw ", dtype(), " with mean ", mean, " and deviation ", deviation);
  return redraw("normal_", kNormal, *this, mean, deviation);
}

}  // namespace weft
