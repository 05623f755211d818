#include "weft/autograd/views.h"

#include "weft/autograd/primitives.h"
#include "weft/autograd/state_log.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft::autograd {
namespace {

// Memory for a tensor with these strides, which may leave gaps.
Tensor allocate_as(const Layout& layout, const Tensor& kind) {
  const Tensor memory = allocate("backward", {layout.end() - layout.offset}, kind.dtype(), kind.device());
  return alias(memory, {layout.sizes, layout.strides});
}

Tensor copy_as(const Layout& layout, const Tensor& source) {
  Tensor copy = allocate_as(layout, source);
  kernels::copy(copy, source);
  return copy;
}

Layout part_within(const Tensor& whole, const Region& region) {
  return {region.part.sizes, region.part.strides, region.part.offset - region.whole.offset + whole.layout().offset};
}

Tensor without(const Tensor& whole, const Region& region) {
  Tensor rest = copy_as(region.whole, whole);
  kernels::fill(alias(rest, part_within(rest, region)), 0);
  return derived("copy_", std::move(rest), whole, [region](const Tensor& grad) { return without(grad, region); });
}

}  // namespace

const Tensor& base_of(const Tensor& tensor) {
  // A base that replace_data() has moved is no longer the view's.
  const Tensor& base = tensor.impl().base;
  return base.defined() && base.impl().storage == tensor.impl().storage ? base : tensor;
}

Tensor view_of(const Tensor& x, const Layout& layout) {
  Tensor view = alias(x, layout);
  TensorImpl& impl = view.impl();
  impl.base = base_of(x);
  impl.base_rewrites = impl.base.impl().rewrites;
  impl.untracked_view = x.impl().untracked_view || (impl.base.impl().edge && !is_grad_enabled());
  return view;
}

Tensor extract(const Tensor& whole, const Region& region) {
  const Tensor arranged = whole.layout().has_strides(region.whole.strides) ? whole : copy_as(region.whole, whole);
  return derived("view", alias(arranged, part_within(arranged, region)), whole,
                 [region](const Tensor& grad) { return embed(grad, region); });
}

Tensor embed(const Tensor& part, const Region& region) {
  Tensor whole = allocate_as(region.whole, part);
  kernels::fill(whole, 0);
  Layout place = part_within(whole, region);
  for (int dim = 0; dim < place.sizes.size(); ++dim) {
    if (place.strides[dim] == 0) place.sizes[dim] = std::min<int64_t>(place.sizes[dim], 1);
  }
  (place.sizes == part.sizes() ? kernels::copy : kernels::sum_to)(alias(whole, place), part);
  return derived("view", std::move(whole), part, [region](const Tensor& grad) { return extract(grad, region); });
}

void rederive_view(const Tensor& view) {
  TensorImpl& impl = view.impl();
  impl.base_rewrites = impl.base.impl().rewrites;
  impl.edge = {};
  if (!base_of(view).impl().edge) return;
  record("view", {view}, {impl.base}, [region = Region{impl.base.layout(), impl.layout}](const Tensor& grad) {
    if (region.whole.repeats_elements())
      fail("backward", "a view was taken before its expanded base required a gradient");
    return embed(grad, region);
  });
}

bool check_write(const char* op, const Tensor& target, List<TensorRef> sources) {
  check_writable(op, target);
  for (const Tensor& source : sources) {
    if (source.defined()) check_no_partial_overlap(op, target, source);
  }
  const Tensor& base = base_of(target);
  if (!is_inexact(target.dtype()) || !(tracks({base}) || tracks(sources))) return false;
  if (base.requires_grad() && base.is_leaf()) {
    fail(op, "cannot write to ", base.is_same(target) ? "" : "a view of ",
         "a leaf that requires a gradient, except under NoGrad");
  }
  if (target.impl().untracked_view) fail(op, "a view that was taken under NoGrad can only be written under NoGrad");
  check_writable(op, base);
  return true;
}

void record_write(const char* op, const Tensor& target, const Tensor& source) {
  const Tensor& base = base_of(target);
  Rehearsal::note_history(base);
  record(op, {base}, {base, source}, [region = Region{base.layout(), target.layout()}](Backward& backward) {
    const Tensor& grad = backward.grad();
    if (backward.needs(0)) backward.give(0, without(grad, region));
    if (backward.needs(1)) backward.give(1, same_elements(region.whole, region.part) ? grad : extract(grad, region));
  });
  ++base.impl().rewrites;
  if (base.impl().retainer) retain(base);
}

}  // namespace weft::autograd
