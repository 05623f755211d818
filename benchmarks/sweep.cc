// Times every op, small and large, contiguous and strided. peers/torch_sweep.py runs this program, times the same
// cases in PyTorch, and lists the worst ratios.

#include <print>
#include <regex>

#include "weft/benchmarks/timing.h"
#include "weft/tools/command_line.h"
#include "weft/weft.h"

namespace weft::benchmarks {
namespace {

// Square matrices with values in [0, 1). When strided, `a` is transposed, so that it disagrees with the others, and
// `images` is channels-last.
struct Inputs {
  Inputs(int64_t side, bool is_strided, Device device)
      : a(rand({side, side}, {.device = device})),
        b(rand({side, side}, a.options())),
        scratch(b.clone()),
        wide(a.to(kFloat64)),
        mask(b > 0.5),
        row(b[0]),
        indices(randint(0, side, {side, side}, {.device = device})),
        rows(indices[0]),
        images(a.view({-1, 16, 8, side / 8})) {
    if (!is_strided) return;
    a = a.t();
    images = channels_last(images);
  }

  Tensor a, b, scratch, wide, mask, row, indices, rows, images;
};

struct Case {
  const char* name;
  Tensor (*run)(const Inputs&);
};

#define CASE(name, expression)                                 \
  Case {                                                       \
    name, [](const Inputs& x) -> Tensor { return expression; } \
  }
#define UNARY(op) CASE(#op, op(x.a))
#define BINARY(op) CASE(#op, op(x.a, x.b))
#define REDUCTION(op) CASE(#op, op(x.a, 1))

// clang-format off
constexpr std::array kCases = {
    UNARY(abs), UNARY(neg), UNARY(sign), UNARY(sgn), UNARY(square), UNARY(reciprocal),
    UNARY(sqrt), UNARY(rsqrt), UNARY(exp), UNARY(expm1), UNARY(log), UNARY(log1p),
    UNARY(log2), UNARY(sin), UNARY(cos), UNARY(tan), UNARY(asin), UNARY(acos),
    UNARY(atan), UNARY(sinh), UNARY(cosh), UNARY(tanh), UNARY(sigmoid), UNARY(erf),
    UNARY(lgamma), UNARY(digamma), UNARY(floor), UNARY(ceil), UNARY(round), UNARY(trunc),
    UNARY(angle), UNARY(isnan), UNARY(isinf), UNARY(isfinite), UNARY(logical_not),
    BINARY(add), BINARY(sub), BINARY(mul), BINARY(div), BINARY(floor_divide),
    BINARY(remainder), BINARY(pow), BINARY(atan2), BINARY(hypot), BINARY(maximum),
    BINARY(minimum), BINARY(eq), BINARY(ne), BINARY(lt), BINARY(le),
    BINARY(gt), BINARY(ge), BINARY(logical_and), BINARY(logical_or), BINARY(logical_xor),
    REDUCTION(sum), REDUCTION(mean), REDUCTION(prod), REDUCTION(amax), REDUCTION(amin),
    REDUCTION(argmax), REDUCTION(argmin), REDUCTION(any), REDUCTION(all), REDUCTION(logsumexp),
    REDUCTION(var), REDUCTION(stddev), REDUCTION(cumsum), REDUCTION(softmax), REDUCTION(log_softmax),
    CASE("clamp", clamp(x.a, 0.2, 0.7)),
    CASE("where", where(x.mask, x.a, x.b)),
    CASE("masked_fill", masked_fill(x.a, x.mask, 0)),
    CASE("lerp", lerp(x.a, x.b, 0.3)),
    CASE("isclose", isclose(x.a, x.b)),
    CASE("add_row", x.a + x.row),
    CASE("mul_number", x.a * 3),
    CASE("add_in_place", x.scratch.add_(x.a)),
    CASE("to_bfloat16", x.a.to(kBFloat16)),
    CASE("copy_", x.scratch.copy_(x.a)),
    CASE("sum_all", x.a.sum()),
    CASE("amax_all", x.a.amax()),
    CASE("argmax_all", x.a.argmax()),
    CASE("var_all", var(x.a)),
    CASE("cumsum_flat", cumsum(x.b.flatten(), 0)),
    CASE("max", max(x.a, 1).values),
    CASE("sort", sort(x.a).values),
    CASE("sort_flat", sort(x.b.flatten()).values),
    CASE("topk", topk(x.a, 8).values),
    CASE("transpose", x.a.t()),
    CASE("select", x.a[1]),
    CASE("chunk", chunk(x.a, 4)[0]),
    CASE("cat", cat({x.a, x.b}, 1)),
    CASE("stack", stack({x.a, x.b})),
    CASE("flip", flip(x.a, {1})),
    CASE("roll", roll(x.a, 3, 1)),
    CASE("repeat", repeat(x.a, {2, 1})),
    CASE("triu", triu(x.a)),
    CASE("tril", tril(x.a)),
    CASE("diag_embed", diag_embed(x.row)),
    CASE("gather", gather(x.a, 1, x.indices)),
    CASE("scatter_add", scatter_add(x.a, 1, x.indices, x.b)),
    CASE("index_select", index_select(x.a, 0, x.rows)),
    CASE("index_add", index_add(x.a, 0, x.rows, x.b)),
    CASE("index", x.a.index({x.rows})),
    CASE("masked_select", masked_select(x.a, x.mask)),
    CASE("nonzero", nonzero(x.mask)),
    CASE("one_hot", one_hot(x.rows, x.a.size(0))),
    CASE("matmul", matmul(x.a, x.b)),
    CASE("matvec", matmul(x.a, x.row)),
    CASE("bmm", matmul(x.a.unflatten(0, {-1, 16}), x.b.unflatten(0, {-1, 16}).mT())),
    CASE("linear", linear(x.a, x.b, x.row)),
    CASE("outer", outer(x.row, x.row)),
    CASE("trace", trace(x.a)),
    CASE("einsum", einsum("ij,kj->ik", {x.a, x.b})),
    CASE("matmul_float64", matmul(x.wide, x.wide)),
    CASE("zeros", zeros_like(x.a)),
    CASE("arange", arange(x.a.numel(), {.device = x.a.device()})),
    CASE("rand", rand(x.a.sizes(), x.a.options())),
    CASE("randn", randn(x.a.sizes(), x.a.options())),
    CASE("randint", randint(0, 100, x.a.sizes(), x.rows.options())),
    CASE("randperm", randperm(x.a.numel(), x.rows.options())),
    CASE("bernoulli", bernoulli(x.a)),
    CASE("multinomial", multinomial(x.a, 1)),
    CASE("relu", nn::relu(x.a)),
    CASE("gelu", nn::gelu(x.a)),
    CASE("gelu_tanh", nn::gelu(x.a, nn::GeluForm::kTanh)),
    CASE("dropout", nn::dropout(x.a, 0.1)),
    CASE("layer_norm", nn::layer_norm(x.a, x.row.sizes(), x.row, x.row)),
    CASE("max_pool2d", nn::max_pool2d(x.images, 2)),
    CASE("avg_pool2d", nn::avg_pool2d(x.images, 2)),
    CASE("cross_entropy", nn::cross_entropy(x.a, x.rows)),
    CASE("mse_loss", nn::mse_loss(x.a, x.b)),
};
// clang-format on

void run(Device device, const std::vector<int64_t>& sides, const std::regex& wanted) {
  constexpr double kSecondsPerRun = 0.002;
  for (const int64_t side : sides) {
    for (const bool is_strided : {false, true}) {
      const Inputs inputs(side, is_strided, device);
      for (const Case& one : kCases) {
        if (!std::regex_match(one.name, wanted)) continue;
        const double ms = median_ms(device, [&] { one.run(inputs); }, kSecondsPerRun);
        std::println(R"({{"op": "{}", "side": {}, "strided": {}, "ms": {:.6f}}})", one.name, side, is_strided, ms);
      }
    }
  }
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Times every op.");
  std::string device = weft::concat(weft::Device::best()), only = ".*";
  std::vector<int64_t> sides = {48, 2000};
  app.add_option("--device", device)->capture_default_str();
  app.add_option("--sides", sides, "Of the square inputs; multiples of 16")->capture_default_str();
  app.add_option("--only", only, "A regular expression for the ops' names");
  weft::tools::parse_command_line(app, argc, argv);
  weft::benchmarks::run(weft::Device::parse(device), sides, std::regex(only));
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
