// Each of these gradients has a slip of another kind. The default check must catch it, and name any pattern.

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using C = const BackwardCall&;
using T = const Tensor&;

struct Bug {
  const char* name;
  Tensor (*forward)(T);
  Tensor (*backward)(C);
  const char* says = "is wrong";
  DType dtype = kFloat64;
  int order = 1;
};

Tensor constant(T like) { return sin(arange(16, like.options())).view({4, 4}) + triu(ones_like(like)); }
Tensor times_constant(T x) { return matmul(x, constant(x)); }
Tensor at_corner(T like) { return arange(16, {.device = like.device()}).view({4, 4}) == 15; }
Tensor positions(T like) { return abs(arange(-1, 3, 1, {.device = like.device()})); }
Tensor cube(T x) { return x * x * x; }
Tensor cube_slope(C c) { return 3 * square(c.input()) * c.grad(); }

// clang-format off
const std::vector<Bug> kBugs = {
    {"a_tenth_of_a_percent", cube, [](C c) { return cube_slope(c) * 1.001; }, "1.001 times"},
    {"ten_parts_in_a_million", cube, [](C c) { return cube_slope(c) * 1.00001; }},
    {"a_tenth_of_a_percent_in_one_element", cube, [](C c) { return cube_slope(c) * (1 + 0.001 * at_corner(c.grad())); }, "1 of 16"},
    {"last_element_left_out", cube, [](C c) { return masked_fill(cube_slope(c), at_corner(c.grad()), 0); }, "input 0[3, 3]"},
    {"small_offset", cube, [](C c) { return cube_slope(c) + 1e-4 * c.grad(); }},
    {"sign", cos, [](C c) { return sin(c.input()) * c.grad(); }, "sign"},
    {"factor_of_two", square, [](C c) { return c.input() * c.grad(); }, "0.5 times"},
    {"mean_without_its_count", [](T x) { return x.mean(); }, [](C c) { return c.grad().expand({4, 4}); }, "16 times"},
    {"no_gradient", cube, [](C) { return Tensor(); }, "missing"},
    {"chain_rule_left_out", sin, [](C c) { return cos(c.input()); }, "ignores the incoming"},
    {"inner_derivative_left_out", [](T x) { return sin(x * x); }, [](C c) { return cos(square(c.input())) * c.grad(); }},
    {"input_for_output", tanh, [](C c) { return (1 - square(c.input())) * c.grad(); }},
    {"missing_broadcast_sum", [](T x) { return x.expand({3, 4, 4}) * 2; }, [](C c) { return c.grad()[0] * 2; }},
    {"sum_over_the_wrong_dimension", [](T x) { return x.sum(0); }, [](C c) { return c.grad().unsqueeze(1).expand({4, 4}); }, "transpose"},
    {"transposed_result", times_constant, [](C c) { return matmul(constant(c.grad()), c.grad().t()); }, "the transpose of"},
    {"untransposed_operand", times_constant, [](C c) { return times_constant(c.grad()); }, "Jacobian is transposed"},
    {"not_flipped_back", [](T x) { return flip(x, {1}); }, [](C c) { return c.grad(); }, "reversed along dimension 1"},
    {"shift_off_by_one", [](T x) { return roll(x, 2, 0); }, [](C c) { return roll(c.grad(), -1, 0); }},
    {"scatter_overwrites", [](T x) { return index_select(x, 0, positions(x)); },
     [](C c) { return zeros_like(c.grad()).index_put_({positions(c.grad()).slice(0, 1)}, c.grad().slice(0, 1)); }},
    {"softmax_diagonal_only", [](T x) { return softmax(x, 1); }, [](C c) { return c.output() * (1 - c.output()) * c.grad(); }},
    {"statistics_held_constant", [](T x) { return x / stddev(x); }, [](C c) { return c.grad() / stddev(c.input()); }},
    {"biased_variance", [](T x) { return var(x); }, [](C c) { return (c.input() - c.input().mean()) / 8 * c.grad(); }, "0.9375 times"},
    {"approximate_formula", [](T x) { return nn::gelu(x); },
     [](C c) { return vjp([](T x) { return nn::gelu(x, nn::GeluForm::kTanh); }, c.input(), c.grad()).product; }},
    {"mask_inverted", nn::relu, [](C c) { return c.grad() * (c.input() < 0); }},
    {"one_branch_wrong", [](T x) { return nn::leaky_relu(x); }, [](C c) { return c.grad() * (c.input() > 0); }},
    {"mask_from_the_gradient", nn::relu, [](C c) { return nn::relu(c.grad()) * (c.input() > 0); }, "not linear"},
    {"fresh_dropout_mask", [](T x) { return nn::dropout(x); }, [](C c) { return nn::dropout(c.grad(), 0.5, true, Generator(7)); }},
    {"strides_of_the_gradient_ignored", cube, [](C c) { return cube_slope(c) * (c.grad().is_contiguous() ? 1 : 0.5); }, "strides"},
    {"rounded_to_bfloat16", cube, [](C c) { return cube_slope(c).to(kBFloat16); }},
    {"nan_from_an_unused_branch", [](T x) { return sqrt(where(x > 0, x, 1)); },
     [](C c) { return c.grad() * (c.input() > 0) * rsqrt(c.input()) / 2; }, "not finite"},
    {"missing_conjugate", cube, cube_slope, "conjugate", kComplex128},
    {"conjugated_result", abs, [](C c) { return conj(sgn(c.input())) * c.grad(); }, "conjugate", kComplex128},
    {"imaginary_part_dropped", [](T x) { return x * 2; }, [](C c) { return real(c.grad()) * 2; }, ".imag", kComplex128},
    {"detached_in_the_backward_pass", cube, [](C c) { return 3 * square(c.input().detach()) * c.grad(); }, "order 2", kFloat64, 2},
    {"wrong_only_under_create_graph", cube, [](C c) { return cube_slope(c) * (is_grad_enabled() ? 2 : 1); }, "create_graph", kFloat64, 2},
};
// clang-format on

WEFT_DEVICE_SUITE(PlantedBugs);

TEST_P(PlantedBugs, AreAllCaught) {
  for (const Bug& bug : kBugs) {
    const CustomOp op(bug.name, bug.forward, bug.backward);
    for (uint64_t seed = 0; seed < 3; ++seed) {
      EXPECT_THAT(gradcheck(op, {randn({4, 4}, leaf(bug.dtype))}, {.order = bug.order, .seed = seed}),
                  FailsWith(Verdict::kWrong, bug.says))
          << bug.name;
    }
  }
}

TEST_P(PlantedBugs, SwappedGradientsNameTheFirstInput) {
  const CustomOp op("product", mul, [](C c) { return Tensors{c.grad() * c.input(0), c.grad() * c.input(1)}; });
  const GradcheckResult result = gradcheck(op, {tensor({2}, leaf(kFloat64)), tensor({5}, leaf(kFloat64))});
  EXPECT_THAT(result, FailsWith(Verdict::kWrong,
                                "for output 0[0] by input 0[0], the tape gives 2, and finite differences give 5 "));
}

}  // namespace
}  // namespace weft::testing
