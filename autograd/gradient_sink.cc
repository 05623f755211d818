#include "weft/autograd/gradient_sink.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "weft/core/error.h"

namespace weft::autograd {
namespace {

constinit std::mutex mutex;
// Lets the engine skip all this without a lock.
constinit std::atomic<bool> has_places = false;

// By tensor and not by node, because freezing or moving a leaf replaces its node.
auto& places() {
  static auto& all = *new std::unordered_map<const TensorImpl*, GradientSink::Place>;
  return all;
}

}  // namespace

GradientSink::GradientSink(const char* op, std::vector<Tensor> leaves) : leaves_(std::move(leaves)) {
  const std::scoped_lock lock(mutex);
  if (std::ranges::any_of(leaves_, [](const Tensor& leaf) { return places().contains(&leaf.impl()); }))
    fail(op, "a parameter already belongs to another ", op);
  for (size_t position = 0; position < leaves_.size(); ++position)
    places()[&leaves_[position].impl()] = {this, position};
  has_places = !places().empty();
}

GradientSink::~GradientSink() {
  const std::scoped_lock lock(mutex);
  for (const Tensor& leaf : leaves_) places().erase(&leaf.impl());
  has_places = !places().empty();
}

bool GradientSink::is_any_open() { return has_places; }

std::optional<GradientSink::Place> GradientSink::place_of(const Node& leaf) {
  const std::shared_ptr<TensorImpl> tensor = leaf_of(leaf);
  const std::scoped_lock lock(mutex);
  const auto found = places().find(tensor.get());
  return found == places().end() ? std::nullopt : std::optional(found->second);
}

}  // namespace weft::autograd
