// Fits a Gaussian process to noisy samples of a curve, by gradient descent through a Cholesky factorization.
//
//   ./bazelw run //examples:gaussian_process -- [--device cpu|cuda]
//
// A Gaussian process says that a function's values at any points are jointly normal, and the more alike the closer
// the points are. Three numbers describe ours: how far the function swings, over what distance it changes, and how
// noisy the samples are. We choose those that make the samples most likely, and then predict between the samples.

#include <numbers>
#include <print>

#include "weft/tools/command_line.h"
#include "weft/weft.h"

namespace weft::examples {
namespace {

Tensor hidden_curve(const Tensor& x) { return sin(3 * x) + 0.5 * cos(5 * x); }

// Points and values are columns, of shape (n, 1).
struct GaussianProcess {
  // The covariance of the function between each point of `a` and each of `b`.
  Tensor covariance(const Tensor& a, const Tensor& b) const {
    return square(exp(log_amplitude)) * exp(-0.5 * square((a - b.t()) / exp(log_length)));
  }

  // The samples' covariance K has the noise on its diagonal. We never invert it, but factor it as L L^T, which is
  // quicker and more accurate. If K were not positive definite, cholesky() would throw.
  Tensor factor() const {
    return linalg::cholesky(covariance(x, x) + square(exp(log_noise)) * eye(x.size(0), x.options()));
  }

  // Minus the log of the samples' normal density, per sample. y^T K^-1 y is the squared length of L^-1 y, and half
  // the log of K's determinant is the sum of the logs of L's diagonal.
  Tensor loss() const {
    const Tensor lower = factor(), whitened = linalg::solve_triangular(lower, y, {.upper = false});
    return 0.5 * square(whitened).mean() + log(diagonal(lower)).mean() + 0.5 * std::log(2 * std::numbers::pi);
  }

  // The function's mean and standard deviation at new points, given the samples.
  std::pair<Tensor, Tensor> predict(const Tensor& points) const {
    const NoGrad no_grad;
    const Tensor between = covariance(x, points), weights = linalg::cholesky_solve(between, factor());
    const Tensor variance = square(exp(log_amplitude)) - (weights * between).sum(0);
    return {matmul(weights.t(), y), sqrt(variance).unsqueeze(1)};
  }

  Tensor x, y;
  // Learning the logarithms keeps all three positive. Each starts at 1.
  Tensor log_amplitude = zeros({}, x.options()).requires_grad_();
  Tensor log_length = zeros({}, x.options()).requires_grad_();
  Tensor log_noise = zeros({}, x.options()).requires_grad_();
};

void run(Device device) {
  // Covariance matrices are badly conditioned, so we use double precision.
  const TensorOptions options{kFloat64, device};
  constexpr double kTrueNoise = 0.1;
  manual_seed(0);
  const Tensor x = 6 * rand({200, 1}, options) - 3;
  const GaussianProcess process{.x = x, .y = hidden_curve(x) + kTrueNoise * randn(x.sizes(), options)};

  // backward() goes through the solve and the factorization as through any other op.
  optim::Adam adam({process.log_amplitude, process.log_length, process.log_noise}, {.lr = 0.05});
  for (int step = 0; step <= 200; ++step) {
    adam.zero_grad();
    const Tensor loss = process.loss();
    loss.backward();
    adam.step();
    if (step % 40 != 0) continue;
    std::println("step {:3}: loss {:6.3f}, amplitude {:.3f}, length {:.3f}, noise {:.3f}", step, loss.item<double>(),
                 exp(process.log_amplitude).item<double>(), exp(process.log_length).item<double>(),
                 exp(process.log_noise).item<double>());
  }
  std::println("the true noise is {}\n", kTrueNoise);

  // Among the samples the process is sure and right. Past the last one, at 3, it knows that it is guessing.
  const Tensor points = linspace(-2, 4, 7, options).unsqueeze(1), truth = hidden_curve(points);
  const auto [mean, deviation] = process.predict(points);
  for (int64_t i = 0; i < points.size(0); ++i) {
    std::println("f({:2}) = {:6.3f}, predicted {:6.3f} +- {:.3f}", points[i].item<double>(), truth[i].item<double>(),
                 mean[i].item<double>(), 2 * deviation[i].item<double>());
  }
}

}  // namespace
}  // namespace weft::examples

int main(int argc, char** argv) try {
  CLI::App app("Fits a Gaussian process to noisy samples of a curve.");
  std::string device = weft::concat(weft::Device::best());
  app.add_option("--device", device, "cpu, cuda or cuda:N")->capture_default_str();
  weft::tools::parse_command_line(app, argc, argv);
  weft::examples::run(weft::Device::parse(device));
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
