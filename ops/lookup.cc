#include "weft/ops/lookup.h"

#include <numeric>

#include "weft/autograd/tape.h"
#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/formula.h"
#include "weft/ops/creation.h"

namespace weft {
namespace {

using autograd::Saved;
using kernels::Builder;
using kernels::Expr;

enum class Mode : uint8_t { kTake, kWrite, kAdd, kCheck };

// Inputs: x, the values, then the indices. Attributes: the address of the op's name, the mode, whether indices wrap,
// then the result's sizes, the followed dimensions and the indexed ones.
class LookupKernel final : public kernels::ProgramPrimitive {
 public:
  using ProgramPrimitive::ProgramPrimitive;

  std::vector<kernels::Program> programs(const Signature& signature) const override {
    const std::span<const int64_t> given = signature.attributes;
    const auto mode = static_cast<Mode>(given[1]);
    const size_t count = signature.inputs.size() - kFirstIndex, rank = (given.size() - 3 - count) / 2;
    const Shape sizes(given.subspan(3, rank)), followed(given.subspan(3 + rank, rank)), indexed(given.last(count));
    const OperandSpec& x = signature.inputs[0];

    Builder b(reinterpret_cast<const char*>(given[0]), signature);  // NOLINT(performance-no-int-to-ptr)
    Shape strides;
    DimMask looked_up = 0;
    for (int dim = 0; dim < followed.size(); ++dim) {
      strides.push_back(followed[dim] == Lookup::kNoDim ? 0 : x.strides()[followed[dim]]);
      looked_up |= followed[dim] == Lookup::kNoDim ? 1U << dim : 0;
    }
    b.iterate(sizes, mode == Mode::kCheck ? all_dims(sizes.size()) : mode == Mode::kTake ? 0 : looked_up);

    int64_t granule = 0;
    for (const int64_t dim : indexed) granule = std::gcd(granule, x.strides()[dim]);
    Expr position, lowest;
    for (int i = 0; i < indexed.size(); ++i) {
      const Expr index =
          checked_index(b.load(kFirstIndex + i), b.constant(x.sizes()[indexed[i]], kInt64), given[2] != 0);
      const Expr term =
          count == 1 ? index : index * b.constant(x.strides()[indexed[i]] / std::max<int64_t>(granule, 1), kInt64);
      position = i == 0 ? term : position + term;
      lowest = i == 0 ? index : minimum(lowest, index);
    }
    if (count > 1) position = where(lowest < 0, -1, position);

    if (mode == Mode::kTake) {
      b.store(0, b.gather(0, strides, position, granule));
    } else if (mode == Mode::kCheck) {
      b.store(0, amin(position));
    } else {
      b.scatter(0, strides, position, granule, b.load(1), mode == Mode::kAdd);
    }
    return {b.finish()};
  }

 private:
  static constexpr int kFirstIndex = 2;
};

constexpr LookupKernel kLookup("lookup");

void run(Mode mode, const Lookup& lookup, const Tensor& x, const Tensor& values, const Tensor& out) {
  std::vector<TensorRef> inputs = {x, values};
  inputs.append_range(lookup.indices);
  std::vector<int64_t> attributes = {reinterpret_cast<intptr_t>(lookup.op), static_cast<int64_t>(mode), lookup.wraps};
  attributes.reserve(3 + 3 * kMaxRank);
  for (const Shape* part : {&lookup.sizes, &lookup.followed, &lookup.indexed}) attributes.append_range(*part);
  submit({kLookup, inputs, {out}, attributes});
}

// The CPU throws on meeting a bad index, so it looks at them all before the first write.
void check_before_writing(const Tensor& x, Lookup lookup) {
  if (x.device().is_cuda() || lookup.sizes.product() == 0) return;
  lookup.sizes = Shape::filled(lookup.sizes.size(), 1);
  for (const Tensor& index : lookup.indices) lookup.sizes = broadcast_shapes(lookup.op, lookup.sizes, index.sizes());
  run(Mode::kCheck, lookup, x, {}, allocate(lookup.op, {}, kInt64, kCpu));
}

// Narrow types are added in their compute type, which keeps the sum accurate and has atomics on a GPU.
DType type_for_put(DType dtype, bool add) {
  if (!add) return dtype;
  return dtype == kBool ? kInt32 : kernels::compute_type(dtype);
}

class SavedLookup {
 public:
  explicit SavedLookup(const Lookup& lookup) : lookup_(lookup) {
    for (const Tensor& index : lookup.indices) indices_.emplace_back(index);
    lookup_.indices.clear();
  }

  Lookup operator*() const {
    Lookup lookup = lookup_;
    for (const Saved& index : indices_) lookup.indices.push_back(*index);
    return lookup;
  }

 private:
  Lookup lookup_;
  std::vector<Saved> indices_;
};

}  // namespace

Tensor take(const Tensor& x, const Lookup& lookup) {
  Tensor out = allocate(lookup.op, lookup.sizes, x.dtype(), x.device());
  // Whole rows move much faster than scattered elements, which repays a transposing copy of most of x.
  const bool takes_rows = !lookup.followed.empty() && lookup.followed.back() == x.dim() - 1;
  run(Mode::kTake, lookup,
      takes_rows && x.strides().back() > 1 && 2 * out.numel() >= x.numel() ? kernels::packed(x) : x, {}, out);
  if (!autograd::tracks({x})) return out;
  autograd::record(lookup.op, {out}, {x}, [sizes = x.sizes(), lookup = SavedLookup(lookup)](const Tensor& grad) {
    return put(zeros({}, grad.options()).expand(sizes), *lookup, grad, true);
  });
  return out;
}

Tensor put(const Tensor& x, const Lookup& lookup, const Tensor& values, bool add) {
  const Tensor wide = allocate(lookup.op, x.sizes(), type_for_put(x.dtype(), add), x.device());
  kernels::copy(wide, x);
  run(add ? Mode::kAdd : Mode::kWrite, lookup, wide, values, wide);
  Tensor out = kernels::arranged(wide, x.dtype(), wide.strides());
  if (!autograd::tracks({x, values})) return out;
  autograd::record(lookup.op, {out}, {x, values}, [add, lookup = SavedLookup(lookup)](autograd::Backward& backward) {
    const Tensor& grad = backward.grad();
    if (backward.needs(0)) backward.give(0, add ? grad : put(grad, *lookup, zeros({}, grad.options()), false));
    if (backward.needs(1)) backward.give(1, take(grad, *lookup));
  });
  return out;
}

const Tensor& put_in_place(const Tensor& x, const Lookup& lookup, const Tensor& values, bool add) {
  const auto shares_memory = [&](const Tensor& other) { return shares_storage(other, x); };
  const bool is_tracked = autograd::check_write(lookup.op, x, {}) || autograd::tracks({values});
  if (is_tracked || type_for_put(x.dtype(), add) != x.dtype() || shares_memory(values) ||
      std::ranges::any_of(lookup.indices, shares_memory)) {
    return x.copy_(put(x, lookup, values, add));
  }
  check_before_writing(x, lookup);
  run(add ? Mode::kAdd : Mode::kWrite, lookup, x, values, x);
  return x;
}

void check_index(const char* op, const Tensor& x, const Tensor& index) {
  check_same_device(op, x, index);
  if (index.dtype() != kInt64 && index.dtype() != kInt32)
    fail(op, "an index must be int64 or int32, but is ", index.dtype());
}

}  // namespace weft
