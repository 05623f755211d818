// Every public op, called with wrong shapes, dtypes, devices, dimensions and numbers, must work or throw weft::Error.
// WEFT_MISUSE_TRIALS sets the calls per op.

#include <map>
#include <ranges>

#include "weft/tests/testing.h"
#include "weft/tests/wild_arguments.h"

namespace weft::testing {
namespace {

// Draws the arguments, and returns the call.
using Misuse = std::function<std::function<Tensors()>(WildArguments&)>;

template <class Result>
Tensors tensors_in(const Result& result) {
  if constexpr (std::is_convertible_v<Result, Tensor>) {
    return {result};
  } else if constexpr (std::is_convertible_v<Result, Tensors>) {
    return result;
  } else if constexpr (std::is_aggregate_v<Result>) {
    const auto* first = reinterpret_cast<const Tensor*>(&result);
    return {first, first + sizeof result / sizeof(Tensor)};
  } else {
    return {};
  }
}

template <class... Parameters, class Function>
Misuse drawing(Function function) {
  return [function](WildArguments& wild) {
    return [function, arguments = std::tuple{wild.make<Parameters>()...}] {
      return tensors_in(std::apply(function, arguments));
    };
  };
}
template <class Result, class... Parameters>
Misuse misuse(Result (*function)(Parameters...)) {
  return drawing<Parameters...>(function);
}
template <class Result, class... Parameters>
Misuse misuse(Result (Tensor::*method)(Parameters...) const) {
  return drawing<Tensor, Parameters...>(method);
}

#define OP(function) {#function, misuse(&function)}  // NOLINT(bugprone-macro-parentheses)
#define OVERLOAD(name, function, ...) {name, misuse(+[](__VA_ARGS__) { return function; })}

const std::map<std::string, Misuse>& misuses() {
  using namespace nn;
  using namespace nn::init;
  using namespace linalg;
  using T = const Tensor&;
  // clang-format off
  static const std::map<std::string, Misuse> all = {
      OP(weft::abs), OP(neg), OP(sign), OP(sgn), OP(square), OP(reciprocal), OP(weft::sqrt), OP(rsqrt), OP(weft::exp),
      OP(weft::expm1), OP(weft::log), OP(weft::log1p), OP(weft::log2), OP(weft::sin), OP(weft::cos), OP(weft::tan),
      OP(weft::asin), OP(weft::acos), OP(weft::atan), OP(weft::sinh), OP(weft::cosh), OP(weft::tanh), OP(sigmoid),
      OP(weft::erf), OP(weft::lgamma), OP(digamma), OP(weft::floor), OP(weft::ceil), OP(weft::round), OP(weft::trunc),
      OP(polygamma), OP(real), OP(imag), OP(conj), OP(angle), OP(make_complex), OP(weft::isnan), OP(weft::isinf),
      OP(weft::isfinite), OP(logical_not), OP(bitwise_not), OP(add), OP(sub), OP(mul), OP(weft::div), OP(floor_divide),
      OP(weft::remainder), OP(weft::pow), OP(weft::atan2), OP(weft::hypot), OP(maximum), OP(minimum), OP(eq), OP(ne),
      OP(lt), OP(le), OP(gt), OP(ge), OP(logical_and), OP(logical_or), OP(logical_xor), OP(bitwise_and), OP(bitwise_or),
      OP(bitwise_xor), OP(clamp), OP(where), OP(masked_fill), OP(lerp), OP(isclose), OP(allclose), OP(equal),

      OP(empty), OP(zeros), OP(ones), OP(full), OP(empty_like), OP(zeros_like), OP(ones_like), OP(full_like),
      OP(linspace), OP(weft::rand), OP(randn), OP(randint), OP(randperm), OP(bernoulli), OP(multinomial),
      OVERLOAD("arange", arange(a, b, c, o), Scalar a, Scalar b, Scalar c, TensorOptions o),
      OVERLOAD("eye", eye(rows, cols, o), int64_t rows, int64_t cols, TensorOptions o),

      OP(gather), OP(scatter), OP(scatter_add), OP(index_select), OP(index_add), OP(nonzero), OP(masked_select),
      OP(one_hot), OP(matmul), OP(linear), OP(outer), OP(trace), OP(einsum), OP(matmul_across), OP(cat), OP(stack),
      OP(flip), OP(roll), OP(repeat), OP(triu), OP(tril), OP(diag_embed), OP(sum), OP(prod), OP(mean), OP(amax),
      OP(amin), OP(argmax), OP(argmin), OP(any), OP(weft::all), OP(var), OP(stddev), OP(logsumexp), OP(softmax),
      OP(log_softmax), OP(cumsum), OP(sort), OP(argsort), OP(topk), OP(max), OP(min), OP(view), OP(reshape),
      OP(flatten), OP(unflatten), OP(expand), OP(permute), OP(transpose), OP(movedim), OP(squeeze), OP(unsqueeze),
      OP(weft::select), OP(narrow), OP(slice), OP(diagonal), OP(chunk), OP(unbind), OP(channels_last),
      OVERLOAD("split", split(x, size, dim), T x, int64_t size, int64_t dim),
      OVERLOAD("split_by_sizes", split(x, sizes, dim), T x, List<int64_t> sizes, int64_t dim),
      OVERLOAD("to", x.to(device, dtype), T x, Device device, DType dtype),
      OVERLOAD("item", x.item(), T x), OP(matmul_shares), OP(to_layout),
      OVERLOAD("tensor", (tensor({a, b}, o)), double a, int64_t b, TensorOptions o),
      OVERLOAD("from_span", from_span(values, sizes, o), List<double> values, const Shape& sizes, TensorOptions o),
      OVERLOAD("copy_from", x.copy_from(std::span(values)), T x, List<double> values),
      OVERLOAD("data", x.data<float>(), T x), OVERLOAD("to_vector", x.to_vector<int64_t>(), T x),
      OVERLOAD("copy_to", ([&] { std::array<float, 4> host{}; x.copy_to(std::span(host)); return true; }()), T x),
      OVERLOAD("to_blob", to_blob(x), T x),
      OVERLOAD("from_blob", from_blob(to_blob(x).get(), sizes, dtype, {strides, device}).sizes().size(), T x, const Shape& sizes, DType dtype, std::optional<Shape> strides, Device device),
      OVERLOAD("run_kernel", (run_kernel("idle", [](const KernelCall&) {}, xs, ys), true), List<Tensor> xs, List<Tensor> ys),
      OVERLOAD("gradcheck", static_cast<bool>(gradcheck(sigmoid, x)), T x),

      OP(Tensor::size), OP(Tensor::stride), OP(Tensor::t), OP(Tensor::mT), OP(Tensor::clone), OP(Tensor::contiguous),
      OP(Tensor::index), OP(Tensor::index_put_), OP(Tensor::copy_), OP(Tensor::fill_), OP(Tensor::add_),
      OP(Tensor::sub_), OP(Tensor::mul_), OP(Tensor::div_), OP(Tensor::pow_), OP(Tensor::neg_), OP(Tensor::abs_),
      OP(Tensor::exp_), OP(Tensor::log_), OP(Tensor::sqrt_), OP(Tensor::tanh_), OP(Tensor::sigmoid_),
      OP(Tensor::clamp_), OP(Tensor::lerp_), OP(Tensor::masked_fill_), OP(Tensor::triu_), OP(Tensor::tril_),
      OP(Tensor::index_add_), OP(Tensor::scatter_add_), OP(Tensor::uniform_), OP(Tensor::normal_),
      OP(Tensor::requires_grad_),
      OVERLOAD("backward", ((x * 2).backward(gradient), x.grad()), T x, T gradient),
      OVERLOAD("grad", grad(outputs, inputs, cotangents), List<Tensor> outputs, List<Tensor> inputs, List<Tensor> cotangents),
      OVERLOAD("vjp", vjp(sigmoid, x, v), T x, T v), OVERLOAD("jvp", jvp(sigmoid, x, v), T x, T v),
      OVERLOAD("hvp", hvp(sigmoid, x, v), T x, T v), OVERLOAD("jacobian", jacobian(sigmoid, x), T x),
      OVERLOAD("hessian", hessian(sigmoid, x), T x), OVERLOAD("checkpoint", checkpoint(sigmoid, x), T x),
      OVERLOAD("clip_grad_norm_", optim::clip_grad_norm_(xs, most), List<Tensor> xs, double most),
      OVERLOAD("set_grad", (x.set_grad(gradient), x.grad()), T x, T gradient),

      OP(relu), OP(gelu), OP(silu), OP(leaky_relu), OP(elu), OP(softplus), OP(dropout), OP(conv1d), OP(conv2d),
      OP(conv_transpose2d), OP(scaled_dot_product_attention), OP(embedding), OP(interpolate), OP(cross_entropy),
      OP(nll_loss), OP(mse_loss), OP(l1_loss), OP(smooth_l1_loss), OP(huber_loss), OP(kl_div),
      OP(binary_cross_entropy_with_logits), OP(batch_norm), OP(layer_norm), OP(rms_norm), OP(group_norm), OP(pad),
      OP(max_pool2d), OP(max_pool2d_with_indices), OP(avg_pool2d), OP(adaptive_avg_pool2d), OP(constant_),
      OP(trunc_normal_), OP(xavier_uniform_), OP(xavier_normal_), OP(kaiming_uniform_), OP(kaiming_normal_),
      OP(orthogonal_), OVERLOAD("init_uniform_", init::uniform_(x, a, b), T x, double a, double b),
      OVERLOAD("init_normal_", init::normal_(x, a, b), T x, double a, double b),

      OVERLOAD("Linear", Linear(a, b)(x), int64_t a, int64_t b, T x),
      OVERLOAD("Conv2d", Conv2d(a, b, size)(x), int64_t a, int64_t b, Pair size, T x),
      OVERLOAD("Conv1d", Conv1d(a, b, size)(x), int64_t a, int64_t b, int64_t size, T x),
      OVERLOAD("ConvTranspose2d", ConvTranspose2d(a, b, size)(x), int64_t a, int64_t b, Pair size, T x),
      OVERLOAD("BatchNorm1d", BatchNorm1d(a)(x), int64_t a, T x), OVERLOAD("BatchNorm2d", BatchNorm2d(a)(x), int64_t a, T x),
      OVERLOAD("LayerNorm", LayerNorm(sizes)(x), const Shape& sizes, T x), OVERLOAD("RMSNorm", RMSNorm(sizes)(x), const Shape& sizes, T x),
      OVERLOAD("Dropout", Dropout(p)(x), double p, T x),
      OVERLOAD("SGD", (optim::SGD(xs, {.lr = lr, .momentum = m}).step(), true), List<Tensor> xs, double lr, double m),
      OVERLOAD("RMSprop", (optim::RMSprop(xs, {.lr = lr}).step(), true), List<Tensor> xs, double lr),
      OVERLOAD("LBFGS", (optim::LBFGS(xs, {.lr = lr}).step([] { return ones({}); }), true), List<Tensor> xs, double lr),
      OVERLOAD("Embedding", Embedding(a, b)(x), int64_t a, int64_t b, T x),
      OVERLOAD("GroupNorm", GroupNorm(a, b)(x), int64_t a, int64_t b, T x),
      OVERLOAD("MultiheadAttention", MultiheadAttention(a, b)(x), int64_t a, int64_t b, T x),
      OVERLOAD("Adam", (optim::Adam(xs, {.lr = lr}).step(), true), List<Tensor> xs, double lr),

      OP(cholesky), OP(cholesky_ex), OP(cholesky_solve), OP(det), OP(slogdet), OP(pinv), OP(lstsq), OP(lstsq_ex),
      OP(lu_factor), OP(lu_factor_ex), OP(lu), OP(lu_solve), OP(vector_norm), OP(qr), OP(solve), OP(inv), OP(solve_ex),
      OP(inv_ex), OP(solve_triangular), OP(eigh), OP(eigvalsh), OP(svd), OP(svdvals)};
  // clang-format on
  return all;
}

std::string bare_name(const std::string& name) { return name.substr(name.rfind(':') + 1); }

// What an op accepts, its gradient must too, unless it has none.
void differentiate(const Tensor& result) {
  // A view may have more elements than anyone could read.
  if (result.defined() && result.requires_grad() && result.numel() <= 100'000)
    result.backward(ones_like(result), {.retain_graph = true});
}

std::vector<uint64_t> versions_of(const Tensors& tensors) {
  std::vector<uint64_t> versions;
  for (const Tensor& tensor : tensors) versions.push_back(tensor.impl().storage->version());
  return versions;
}

// The op that refused, if any. Unless `always`, it skips a call whose tensors are all on one device.
std::string refuser(const Misuse& misuse, unsigned seed, Device device, bool always = true) {
  WildArguments wild(seed, device);
  const std::function<Tensors()> call = misuse(wild);
  const Tensors arguments = wild.tensors();
  if (!always && std::ranges::all_of(arguments, [&](const Tensor& x) { return x.device() == arguments[0].device(); }))
    return "";
  const std::vector<uint64_t> versions = versions_of(arguments);
  Tensors results;
  try {
    results = seed % 4 == 0 ? compile(call)() : call();
    Stream::current(device).synchronize();
  } catch (const Error& error) {
    // Only a kernel can find a bad index, and by then it may have written other elements.
    if (versions_of(arguments) != versions) {
      EXPECT_THAT(error.what(), HasSubstr("is out of range"));
    }
    return error.op();
  }
  try {
    for (const Tensor& result : results) differentiate(result);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("no gradient"));
  }
  return "";
}

class Misused : public FreshTest, public ::testing::WithParamInterface<std::tuple<Device, std::string>> {};

TEST_P(Misused, WorksOrThrowsAnError) {
  const auto& [device, name] = GetParam();
  if (device.is_cuda()) {
    WEFT_NEEDS_GPU()
  }
  const char* setting = std::getenv("WEFT_MISUSE_TRIALS");
  const unsigned trials = setting != nullptr ? std::stoul(setting) : device.is_cpu() ? 500 : 60;
  const Misuse& misuse = misuses().at(name);
  unsigned refusals = 0;
  for (unsigned seed = 0; seed < trials && !HasFailure(); ++seed) {
    SCOPED_TRACE(concat("seed ", seed));
    std::string on_cpu;
    ASSERT_NO_THROW(on_cpu = refuser(misuse, seed, kCpu));
    refusals += on_cpu.empty() ? 0 : 1;
    // A right call would mostly compile kernels, which the op records test. Running out of memory has its own tests.
    const bool is_wrong = !on_cpu.empty() && on_cpu != "allocate";
    if (device.is_cuda()) {
      EXPECT_TRUE(!refuser(misuse, seed, device, is_wrong).empty() || !is_wrong) << "the CPU refuses this";
    }
  }
  EXPECT_TRUE(refusals > 0 || trials < 500);
  EXPECT_THAT(ones({3}, {.device = device}).sum(), Holds(3));
}

INSTANTIATE_TEST_SUITE_P(, Misused,
                         ::testing::Combine(::testing::Values(kCpu, kCuda),
                                            ::testing::ValuesIn(std::views::keys(misuses()).begin(),
                                                                std::views::keys(misuses()).end())),
                         [](const auto& info) {
                           return concat(bare_name(std::get<std::string>(info.param)),
                                         std::get<Device>(info.param).is_cpu() ? "_cpu" : "_cuda");
                         });

}  // namespace
}  // namespace weft::testing
