#include "weft/autograd/checkpoint.h"

#include <utility>

#include "weft/autograd/primitives.h"
#include "weft/autograd/state_log.h"
#include "weft/autograd/tape.h"
#include "weft/core/generator.h"
#include "weft/core/tensor_factory.h"

namespace weft {
namespace {

using autograd::Evictable;
using Evictables = std::vector<std::shared_ptr<Evictable>>;

constexpr const char* kOp = "checkpoint";

class Segment : public std::enable_shared_from_this<Segment> {
 public:
  Segment(TensorFunction function, const Tensors& inputs)
      : function_(std::move(function)), inputs_(inputs.begin(), inputs.end()) {}

  Tensors run_first(const Tensors& inputs) {
    Evictables saved;
    const autograd::StateLogger logger(log_);
    const uint64_t version = autograd::total_version(inputs);
    Tensors outputs = run(inputs, saved);
    if (autograd::total_version(inputs) != version)
      fail(kOp, "the function wrote to an input, which it will need again; clone() it");
    for (const std::shared_ptr<Evictable>& tensor : saved) {
      evicted_.push_back({tensor, tensor->values.sizes(), tensor->values.dtype()});
      *tensor = {.recompute = [segment = shared_from_this()] { segment->run_again(); }};
    }
    return outputs;
  }

 private:
  struct Evicted {
    std::weak_ptr<Evictable> place;
    Shape sizes;
    DType dtype;
  };

  Tensors run(const Tensors& inputs, Evictables& saved) {
    struct Listing {
      ~Listing() { autograd::evictable_list() = outer; }
      Evictables* outer;
    } const listing{std::exchange(autograd::evictable_list(), &saved)};
    const RepeatedDraws same_numbers(draws_);
    const Autocast same_types(autocast_);
    const GradMode on_the_tape(true);
    return function_(inputs);
  }

  // A copy, so that compile() does not find the work repeated, and keep the first run's results instead.
  static Tensor fresh(const Tensor& input) {
    if (!input.defined()) return input;
    Tensor copy = alias(input);
    if (input.layout().is_dense()) copy = autograd::convert(kOp, copy, input.dtype(), input.strides(), input.device());
    return copy.requires_grad_(input.requires_grad());
  }

  void run_again() {
    if (log_.has_stale_reads()) fail(kOp, "a tensor that the function read was written before the backward pass");
    Tensors inputs;
    for (const autograd::Saved& input : inputs_) inputs.push_back(fresh(*input));
    Evictables saved;
    autograd::Rehearsal rehearsal;
    log_.undo_writes();
    run(inputs, saved);
    rehearsal.finish();

    const auto matches = [](const std::shared_ptr<Evictable>& now, const Evicted& before) {
      return now->values.sizes() == before.sizes && now->values.dtype() == before.dtype;
    };
    if (!std::ranges::equal(saved, evicted_, matches)) fail(kOp, "the function did other work when it ran again");
    for (size_t i = 0; i < saved.size(); ++i) {
      if (const std::shared_ptr<Evictable> place = evicted_[i].place.lock())
        std::tie(place->values, place->version) = std::tie(saved[i]->values, saved[i]->version);
    }
  }

  TensorFunction function_;
  std::vector<autograd::Saved> inputs_;
  std::optional<DType> autocast_ = Autocast::dtype();
  std::vector<int64_t> draws_;
  autograd::StateLog log_;
  std::vector<Evicted> evicted_;
};

}  // namespace

Tensors checkpoint(TensorFunction function, const Tensors& inputs) {
  return is_grad_enabled() ? std::make_shared<Segment>(std::move(function), inputs)->run_first(inputs)
                           : function(inputs);
}

Tensor checkpoint(std::function<Tensor(const Tensor&)> function, const Tensor& input) {
  return checkpoint(TensorFunction(std::move(function)), Tensors{input})[0];
}

}  // namespace weft
