// Attention on cuDNN's fused kernels: which calls suit them, and their place on the tape.

#include <bit>
#include <utility>

#include "weft/autograd/grad.h"
#include "weft/autograd/tape.h"
#include "weft/core/tensor_factory.h"
#include "weft/nn/attention_problem.h"
#include "weft/ops/copy.h"
#include "weft/ops/creation.h"

namespace weft::nn {
namespace {

using autograd::Saved;

constexpr const char* kOp = "attention";
constexpr PerDevice kForward(kOp, nullptr, WEFT_IF_CUDA(cuda::prepare_cudnn_attention)),
    kBackward("attention_backward", nullptr, WEFT_IF_CUDA(cuda::prepare_cudnn_attention_backward));

// The kernels read 16 bytes at a time.
constexpr int64_t kVector = 8, kMostWidth = 128, kMostBatch = 65'535;
// cuDNN before 9.16 must be told the lengths where the keys do not fill its tiles.
constexpr int64_t kKeyTile = 128;

// The tensor itself, if the kernels can read it where it is.
Tensor readable(const Tensor& x) {
  const Layout& layout = x.layout();
  bool is_aligned =
      x.impl().storage->address() % kMaxAlignment == 0 && layout.offset % kVector == 0 && layout.strides[3] == 1;
  for (int dim = 0; dim < 3; ++dim)
    is_aligned &= layout.sizes[dim] == 1 || (layout.strides[dim] > 0 && layout.strides[dim] % kVector == 0);
  return is_aligned ? x : empty(x.sizes(), x.options()).copy_(x);
}

Tensor with_one_batch_dim(const Tensor& x) { return x.dim() == 3 ? x.unsqueeze(0) : x.flatten(0, -4); }

Tensor allocate_in_order_of(const Tensor& model, const Shape& sizes) {
  return allocate(kOp, sizes, Attention::strides_like(model, sizes), model.dtype(), model.device());
}

Tensor per_row(const Tensor& query) { return allocate(kOp, query.sizes().with(3, 1), kFloat32, query.device()); }

// cuDNN draws numbers of its own, from a seed that Weft's generator gives.
std::array<Tensor, 2> seed_and_offset(const Attention& a) {
  if (a.dropout_p == 0) return {};
  const TensorOptions options{kInt64, a.query.device()};
  return {full({1, 1, 1, 1}, a.counter, options), zeros({1, 1, 1, 1}, options)};
}

std::array<int64_t, 3> attributes_of(const Attention& a) {
  return {a.is_causal, std::bit_cast<int64_t>(a.scale), std::bit_cast<int64_t>(a.dropout_p)};
}

// The last two may be undefined.
Tensor fused_forward(const Attention& a, const Tensor& log_sums, const Tensor& kept) {
  Tensor out = allocate_in_order_of(a.query, a.query.sizes().with(3, a.value.size(3)));
  const auto [seed, offset] = seed_and_offset(a);
  submit({kForward, {a.query, a.key, a.value, a.bias, seed, offset}, {out, log_sums, kept}, attributes_of(a)});
  return out;
}

void composed_backward(autograd::Backward& backward, Attention a) {
  // A view each, in case one tensor has several roles.
  std::vector<Tensor> inputs;
  const std::array roles = {&a.query, &a.key, &a.value};
  for (size_t role = 0; role < roles.size(); ++role) {
    if (backward.needs(role)) inputs.push_back(*roles[role] = roles[role]->view(roles[role]->sizes()));
  }
  const Tensor kept = a.dropout_p > 0 ? zeros(a.score_sizes(), {kFloat32, a.query.device()}) : Tensor();
  if (kept.defined()) fused_forward(a, per_row(a.query), kept);
  const std::vector<Tensor> grads =
      grad({composed_attention(a, kept)}, inputs, {backward.grad()}, {.create_graph = true});
  for (size_t role = 0, next = 0; role < roles.size(); ++role) {
    if (backward.needs(role)) backward.give(role, grads[next++]);
  }
}

// If the three are parts of one projection, so are their gradients, which then need no joining.
std::array<Tensor, 3> allocate_gradients(std::array<Tensor, 3> parts) {
  int64_t first = parts[0].layout().offset, end = 0, total = 0;
  bool are_apart = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Tensor &part = parts[i], &next = parts[(i + 1) % parts.size()];
    first = std::min(first, part.layout().offset);
    end = std::max(end, part.layout().end());
    total += part.numel();
    are_apart &= part.impl().storage == next.impl().storage && !overlap(part.layout(), next.layout()) &&
                 !part.layout().repeats_elements();
  }
  const Tensor whole = are_apart && total == end - first ? empty({total}, parts[0].options()) : Tensor();
  for (Tensor& part : parts)
    part = whole.defined() ? alias(whole, {part.sizes(), part.strides(), part.layout().offset - first})
                           : allocate_in_order_of(part, part.sizes());
  return parts;
}

void fused_backward(autograd::Backward& backward, const Attention& a, const Tensor& out, const Tensor& log_sums) {
  const auto count = [&](const Tensor& x) {
    return a.key.size(2) % kKeyTile == 0 ? Tensor() : full({x.size(0), 1, 1, 1}, x.size(2), {kInt32, x.device()});
  };
  const auto [seed, offset] = seed_and_offset(a);
  const Tensor grad = readable(to_layout(backward.grad(), out.dtype(), out.strides())), queries = count(a.query),
               keys = count(a.key), row_dots = per_row(a.query);
  const Tensor sums = settings().deterministic ? Tensor() : allocate(kOp, a.query.sizes(), kFloat32, out.device());
  std::array grads = allocate_gradients({a.query, a.key, a.value});
  submit({kBackward,
          {a.query, a.key, a.value, a.bias, seed, offset, out, log_sums, grad, queries, keys},
          {grads[0], grads[1], grads[2], row_dots, sums},
          attributes_of(a)});
  for (size_t role = 0; role < grads.size(); ++role) backward.give(role, std::move(grads[role]));
}

}  // namespace

bool suits_flash_attention(const Attention& a) {
  const auto is_supported = [](const Tensor& x) {
    return x.numel() > 0 && x.size(-1) % kVector == 0 && x.size(-1) <= kMostWidth && x.size(-3) <= kMostBatch &&
           x.sizes().slice(0, x.dim() - 3).product() <= kMostBatch;
  };
  // One query has few scores to store, and decoding would compile a kernel for each new count of keys.
  return a.query.device().is_cuda() && is_half(a.query.dtype()) && is_supported(a.query) && is_supported(a.value) &&
         a.query.size(-2) > 1 && a.key.size(-2) > 1 && a.dropout_p < 1 && a.scale > 0 && !autograd::tracks({a.bias});
}

Tensor flash_attention(const Attention& given) {
  Attention a = given;
  for (Tensor* x : {&a.query, &a.key, &a.value}) *x = readable(with_one_batch_dim(*x));
  if (a.bias.defined()) {
    // It may broadcast along whole batches and heads, and no other way.
    Shape sizes = given.score_sizes();
    const Shape own = Shape::filled(sizes.size() - a.bias.dim(), 1) + a.bias.sizes();
    const int heads = sizes.size() - 3;
    sizes[heads] = own[heads];
    if (own.slice(0, heads).product() == 1) std::fill_n(sizes.begin(), heads, 1);
    a.bias = with_one_batch_dim(
        empty(sizes, {a.bias.dtype() == a.query.dtype() ? a.bias.dtype() : kFloat32, a.bias.device()})
            .copy_(a.bias.detach()));
  }
  const bool tracked = autograd::tracks({a.query, a.key, a.value});
  const Tensor log_sums = tracked ? per_row(a.query) : Tensor(), out = fused_forward(a, log_sums, {});
  if (tracked) {
    const std::array saved = {Saved(a.query), Saved(a.key), Saved(a.value), Saved::output(out)};
    const Tensor query = std::exchange(a.query, {}), key = std::exchange(a.key, {}), value = std::exchange(a.value, {});
    autograd::record(kOp, {out}, {query, key, value}, [rest = a, saved, log_sums](autograd::Backward& backward) {
      Attention a = rest;
      std::tie(a.query, a.key, a.value) = std::tuple(*saved[0], *saved[1], *saved[2]);
      is_grad_enabled() ? composed_backward(backward, a) : fused_backward(backward, a, *saved[3], log_sums);
    });
  }
  const Shape sizes = given.query.sizes().with(given.query.dim() - 1, out.size(3));
  return to_layout(out.reshape(sizes), out.dtype(), Attention::strides_like(given.query, sizes));
}

}  // namespace weft::nn
