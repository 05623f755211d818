// Times linear algebra, and prints a JSON line for each case. peers/torch_linalg.py times the same ones in PyTorch.

#include <format>
#include <functional>
#include <print>
#include <regex>

#include "weft/benchmarks/timing.h"
#include "weft/linalg/matrices.h"
#include "weft/tools/command_line.h"
#include "weft/weft.h"

namespace weft::benchmarks {
namespace {

using namespace linalg;

struct Size {
  int64_t batch, n;
};

// A batch of 1 has no batch dimension.
struct Inputs {
  Inputs(Size size, const TensorOptions& options) {
    const Shape batch = size.batch == 1 ? Shape() : Shape{size.batch};
    a = randn(batch + Shape{size.n, size.n}, options);
    column = randn(batch + Shape{size.n, 1}, options);
  }

  Tensor a, column;
  // What a case's `prepare` adds.
  Tensor factor, pivots, sides;
};

// The largest error over the largest magnitude.
Tensor distance(const Tensor& actual, const Tensor& expected) {
  return abs(actual - expected).amax() / abs(expected).amax();
}

Tensor backward_error(const Tensor& a, const Tensor& x, const Tensor& b) {
  const auto largest = [](const Tensor& m) { return abs(m).amax({-2, -1}); };
  return (largest(matmul(a, x) - b) / (largest(a) * largest(x))).amax();
}

// So that the determinant is within range.
void make_near_identity(Inputs& x) { x.a = x.a / x.a.size(-1) + identity_like(x.a); }

void make_positive(Inputs& x) { x.a = matmul(x.a, x.a.mT()) / x.a.size(-1) + identity_like(x.a); }

void make_tall(Inputs& x) { x.a = x.a.narrow(-1, 0, x.a.size(-1) / 2).contiguous(); }

void add_lu(Inputs& x) {
  const auto [packed, pivots] = lu_factor(x.a);
  x.factor = packed;
  x.pivots = pivots;
}

void add_cholesky(Inputs& x) {
  make_positive(x);
  x.factor = cholesky(x.a);
  x.sides = randn(x.a.sizes(), x.a.options());
}

struct Routine {
  const char* name;
  Tensors (*run)(const Inputs& x);
  // A relative error, which must be within a few roundings for each row.
  Tensor (*error)(const Inputs& x, const Tensors& out);
  void (*prepare)(Inputs& x) = [](Inputs&) {};
};

Tensors listed(const Tensor& x) { return {x}; }
Tensors listed(const ResultAndInfo& x) { return {x.result}; }
Tensors listed(const SignAndLog& x) { return {x.sign, x.logabsdet}; }
Tensors listed(const Eigenpairs& x) { return {x.eigenvalues, x.eigenvectors}; }
Tensors listed(const QrFactors& x) { return {x.q, x.r}; }
Tensors listed(const LuFactorsAndInfo& x) { return {x.lu, x.pivots}; }
Tensors listed(const Plu& x) { return {x.p, x.l, x.u}; }
Tensors listed(const SvdFactors& x) { return {x.u, x.s, x.vh}; }

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ROUTINE(name, call, error, ...)                                                                           \
  {name, [](const Inputs& x) { return listed(call); }, [](const Inputs& x, const Tensors& out) { return error; }, \
   __VA_ARGS__}

// clang-format off
const Routine kLuFactor =
    ROUTINE("lu_factor", lu_factor_ex(x.a), backward_error(x.a, lu_solve(out[0], out[1], x.column), x.column));

const std::vector<Routine> kThroughLu = {
    ROUTINE("solve", solve_ex(x.a, x.column), backward_error(x.a, out[0], x.column)),
    ROUTINE("inv", inv_ex(x.a), backward_error(x.a, out[0], identity_like(x.a))),
    ROUTINE("det", det(x.a), distance(out[0], det(x.a.mT().to(kFloat64))), make_near_identity),
};

const std::vector<Routine> kOthers = {
    ROUTINE("slogdet", slogdet(x.a), distance(out[0] * exp(out[1]), det(x.a)), make_near_identity),
    ROUTINE("lu", lu(x.a), distance(matmul(out[0], matmul(out[1], out[2])), x.a)),
    ROUTINE("lu_solve", lu_solve(x.factor, x.pivots, x.column), backward_error(x.a, out[0], x.column), add_lu),
    ROUTINE("cholesky", cholesky_ex(x.a), distance(matmul(out[0], out[0].mT()), x.a), make_positive),
    ROUTINE("cholesky_solve", cholesky_solve(x.column, x.factor), backward_error(x.a, out[0], x.column), add_cholesky),
    ROUTINE("solve_triangular", solve_triangular(x.factor, x.sides, {}), backward_error(x.factor, out[0], x.sides), add_cholesky),
    ROUTINE("qr", qr(x.a), distance(matmul(out[0], out[1]), x.a)),
    ROUTINE("eigh", eigh(x.a), distance(matmul(out[1] * out[0].unsqueeze(-2), out[1].mT()), x.a), make_positive),
    ROUTINE("eigvalsh", eigvalsh(x.a), distance(out[0].sum(-1), diagonal_of(x.a).sum(-1)), make_positive),
    ROUTINE("lstsq", lstsq(x.a, x.column), distance(matmul(x.a.mT(), matmul(x.a, out[0])), matmul(x.a.mT(), x.column)), make_tall),
    ROUTINE("vector_norm", vector_norm(x.a, 2, -1), distance(square(out[0]), square(x.a).sum(-1))),
};

const std::vector<Routine> kThroughSvd = {
    ROUTINE("svd", svd(x.a), distance(matmul(out[0] * out[1].unsqueeze(-2), out[2]), x.a)),
    ROUTINE("svdvals", svdvals(x.a), distance(square(out[0]).sum(-1), square(x.a).sum({-2, -1}))),
    ROUTINE("pinv", pinv(x.a), backward_error(x.a.mT(), out[0].mT(), identity_like(matmul(out[0], x.a))), make_tall),
};
// clang-format on

struct Options {
  Device device;
  std::regex only;
  double seconds;
};

void measure(const Routine& routine, Size size, DType dtype, const Options& options) {
  if (options.device.is_cpu()) size = {size.batch == 1 ? 1 : size.batch / 16 + 1, std::min<int64_t>(size.n, 512)};
  const std::string name =
      std::format("{} {} {}x{}", routine.name, dtype == kFloat32 ? "f32" : "f64", size.batch, size.n);
  if (!std::regex_search(name, options.only)) return;
  manual_seed(0);
  Inputs x(size, {dtype, options.device});
  routine.prepare(x);
  const auto error = routine.error(x, routine.run(x)).item<double>();
  if (!(error < 30 * static_cast<double>(size.n) * epsilon_of(dtype))) fail(name, "has a relative error of ", error);
  const double ms = median_ms(options.device, [&] { routine.run(x); }, options.seconds);
  std::println(R"({{"case": "{}", "ms": {:.5f}, "error": {:.1e}}})", name, ms, error);
  std::fflush(stdout);
}

// Returns whether every result was right.
bool run(const Options& options) {
  bool all_right = true;
  const auto time = [&](const std::vector<Routine>& routines, const std::vector<Size>& sizes) {
    for (const Routine& routine : routines) {
      for (const DType dtype : {kFloat32, kFloat64}) {
        for (const Size size : sizes) {
          try {
            measure(routine, size, dtype, options);
          } catch (const Error& error) {
            std::println(stderr, "{}", error.what());
            all_right = false;
          }
        }
      }
    }
  };
  time({kLuFactor}, {{65536, 8}, {65536, 16}, {16384, 32}, {4096, 64}, {1024, 128}, {64, 1024}, {1, 64}, {1, 512}});
  if (options.device.is_cuda()) time({kLuFactor}, {{1, 8192}});
  // Sizes that nothing is tuned for.
  time({kLuFactor}, {{100'003, 3}, {65537, 6}, {50001, 12}, {20001, 24}, {5001, 50}, {1001, 100}});
  time(kThroughLu, {{65537, 6}, {65536, 16}, {5001, 50}, {1, 1024}});
  time(kOthers, {{1024, 16}, {1, 1024}});
  time(kThroughSvd, {{1024, 16}, {1, 512}});
  return all_right;
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Times linear algebra. The CPU gets a sixteenth of each batch, and at most 512 rows.");
  std::string device = weft::concat(weft::Device::best()), only;
  double seconds = 0.005;
  app.add_option("--device", device)->capture_default_str();
  app.add_option("--only", only, "A regular expression to find in names such as \"lu_factor f32 65536x8\"");
  app.add_option("--seconds", seconds, "For each of a case's 7 timed runs")->capture_default_str();
  weft::tools::parse_command_line(app, argc, argv);
  return weft::benchmarks::run({weft::Device::parse(device), std::regex(only), seconds}) ? 0 : 1;
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
