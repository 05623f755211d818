#include <mutex>

#include "weft/autograd/gradient_sink.h"
#include "weft/autograd/primitives.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft {
namespace autograd {
namespace {

void accumulate(TensorImpl& tensor, const Tensor& grad) {
  if (!tensor.grad.defined()) {
    const Shape strides = dense_strides_like(tensor.layout);
    const bool can_keep = !is_grad_enabled() && is_sole_owner(grad) && grad.layout().has_strides(strides);
    tensor.grad = can_keep ? alias(grad) : convert("backward", grad, tensor.dtype, strides, tensor.device);
  } else if (is_grad_enabled() || tensor.grad.requires_grad() || shares_storage(tensor.grad, grad)) {
    tensor.grad = add(tensor.grad, grad);
  } else {
    kernels::add(tensor.grad, tensor.grad, grad);
  }
}

// The end of the tape: adds to a leaf's grad(). It does not own the leaf, whose gradient may own the tape.
class Accumulator final : public Node {
 public:
  explicit Accumulator(const Tensor& leaf) : Node("leaf", {leaf}, {}), leaf_(leaf.shared_impl()) {
    if (leaf.impl().hooks != nullptr) hooks = {leaf.impl().hooks};
  }

  std::shared_ptr<TensorImpl> leaf() const {
    std::shared_ptr<TensorImpl> tensor = leaf_.lock();
    // The leaf may have been frozen or moved since the forward pass.
    return tensor != nullptr && tensor->edge.node().get() == this ? tensor : nullptr;
  }

  void apply(Backward& backward) override {
    const std::shared_ptr<TensorImpl> tensor = leaf();
    if (tensor == nullptr) return;
    const std::scoped_lock lock(mutex_);
    accumulate(*tensor, backward.grad());
  }

 private:
  std::weak_ptr<TensorImpl> leaf_;
  std::mutex mutex_;
};

}  // namespace

std::shared_ptr<TensorImpl> leaf_of(const Node& node) {
  const auto* accumulator = dynamic_cast<const Accumulator*>(&node);
  return accumulator == nullptr ? nullptr : accumulator->leaf();
}

void retain(const Tensor& tensor) {
  TensorImpl& impl = tensor.impl();
  if (impl.retainer) impl.retainer->remove();
  impl.retainer = std::make_unique<HookHandle>(
      tensor.register_hook([weak = std::weak_ptr(tensor.shared_impl())](const Tensor& given) {
        // With a second handle it is copied, rather than kept while the pass still uses it.
        const Tensor grad = given;  // NOLINT(performance-unnecessary-copy-initialization)
        if (const std::shared_ptr<TensorImpl> owner = weak.lock()) accumulate(*owner, grad);
        return Tensor();
      }));
}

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

HookHandle Tensor::register_hook(std::function<Tensor(const Tensor&)> hook) const {
  check_defined("register_hook", *this);
  if (!requires_grad()) fail("register_hook", "the tensor does not require a gradient");
  const GradientEdge& edge = autograd::edge_of(*this);
  auto& by_output = edge.node()->hooks;
  by_output.resize(edge.node()->output_count());
  auto& hooks = by_output[edge.output()];
  if (hooks == nullptr) hooks = std::make_shared<autograd::GradientHooks>();
  if (is_leaf()) impl().hooks = hooks;
  return hooks->add(std::move(hook));
}

void Tensor::retain_grad() const {
  check_defined("retain_grad", *this);
  if (!requires_grad()) fail("retain_grad", "the tensor does not require a gradient");
  if (!is_leaf()) autograd::retain(*this);
}

Tensor Tensor::detach() const {
  check_defined("detach", *this);
  return alias(*this);
}

}  // namespace weft
