#include <mutex>

#include "weft/autograd/primitives.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft {
namespace autograd {
namespace {

// The end of the tape: adds to a leaf's grad(). It does not own the leaf, whose gradient may own the tape.
class Accumulator final : public Node {
 public:
  explicit Accumulator(const Tensor& leaf) : Node("leaf", {leaf}, {}), leaf_(leaf.shared_impl()) {}

  void apply(Backward& backward) override {
    const std::shared_ptr<TensorImpl> leaf = leaf_.lock();
    // The leaf may have been frozen or moved since the forward pass.
    if (leaf == nullptr || leaf->edge.node().get() != this) return;
    const Tensor& grad = backward.grad();
    const std::scoped_lock lock(mutex_);
    if (!leaf->grad.defined()) {
      const Shape strides = dense_strides_like(leaf->layout);
      const bool can_keep = !is_grad_enabled() && is_sole_owner(grad) && grad.layout().has_strides(strides);
      leaf->grad = can_keep ? alias(grad) : convert("backward", grad, leaf->dtype, strides, leaf->device);
    } else if (is_grad_enabled() || leaf->grad.requires_grad() || leaf->grad.impl().storage == grad.impl().storage) {
      leaf->grad = add(leaf->grad, grad);
    } else {
      kernels::add(leaf->grad, leaf->grad, grad);
    }
  }

 private:
  std::weak_ptr<TensorImpl> leaf_;
  std::mutex mutex_;
};

}  // namespace
}  // namespace autograd

bool Tensor::requires_grad() const { return static_cast<bool>(autograd::edge_of(*this)); }

bool Tensor::is_leaf() const { return !requires_grad() || impl().edge.node()->inputs().empty(); }

const Tensor& Tensor::requires_grad_(bool required) const {
  check_defined("requires_grad_", *this);
  if (required == requires_grad()) return *this;
  if (!is_leaf()) fail("requires_grad_", "the tensor was computed from others that require a gradient; use detach()");
  check_inexact("requires_grad_", *this);
  TensorImpl& leaf = impl();
  leaf.base = {};
  leaf.untracked_view = false;
  leaf.edge = required ? GradientEdge(std::make_shared<autograd::Accumulator>(*this), 0) : GradientEdge();
  ++leaf.rewrites;
  return *this;
}

Tensor Tensor::grad() const { return impl().grad; }

void Tensor::set_grad(const Tensor& grad) const {
  if (grad.defined()) {
    check_same_kind("set_grad", *this, grad);
    if (grad.sizes() != sizes())
      fail("set_grad", "the tensor has shape ", sizes(), ", but the gradient has ", grad.sizes());
    check_writable("set_grad", grad);
    if (is_same(grad)) fail("set_grad", "a tensor cannot be its own gradient");
  }
  impl().grad = grad;
}

Tensor Tensor::detach() const {
  check_defined("detach", *this);
  return alias(*this);
}

}  // namespace weft
