#pragma once

// A physics-informed network for Poisson's equation on the unit square:
//
//   -(u_xx + u_yy) = 2 pi^2 sin(pi x) sin(pi y),  with u = 0 on the edges.
//
// The network never sees the solution, sin(pi x) sin(pi y). Its loss is how far its own derivatives miss the equation.

#include <numbers>

#include "weft/weft.h"

namespace weft::examples {

// Points are the rows of an (N, 2) matrix.
inline Tensor exact_solution(const Tensor& points) { return prod(sin(std::numbers::pi * points), 1); }

class Poisson : public nn::Layer {
 public:
  // The factor x (1 - x) y (1 - y) makes the edges right, whatever the weights.
  Tensor forward(const Tensor& points) override {
    const Tensors bumps = unbind(4 * points * (1 - points), 1);
    return bumps[0] * bumps[1] * network_(points).squeeze(1);
  }
  void list(nn::Members& members) override { members.module("network", network_); }

  Tensor loss(const Tensor& at) {
    const Tensor points = at.detach().requires_grad_();
    // Each u depends on its own point alone, so the gradient of their sum holds every point's derivatives.
    const auto derivatives = [&](const Tensor& values) {
      return grad({values.sum()}, {points}, {}, {.create_graph = true})[0];
    };
    const Tensors slopes = unbind(derivatives(forward(points)), 1);
    const Tensor laplacian = derivatives(slopes[0]).select(1, 0) + derivatives(slopes[1]).select(1, 1);
    return nn::mse_loss(-laplacian, 2 * std::numbers::pi * std::numbers::pi * exact_solution(at));
  }

 private:
  nn::Sequential network_{nn::Linear(2, 32),  nn::Tanh(), nn::Linear(32, 32), nn::Tanh(),
                          nn::Linear(32, 32), nn::Tanh(), nn::Linear(32, 1)};
};

}  // namespace weft::examples
