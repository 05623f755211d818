#include "weft/compile/replay.h"

#include <algorithm>

#include "weft/kernels/cuda/graph.h"

namespace weft::compiler::cuda {
namespace {

using kernels::cuda::Capture;
using kernels::cuda::Graph;
using kernels::cuda::Nodes;

constexpr size_t kMostGraphs = 8;

class Replay final : public GraphReplay {
 public:
  Replay(const std::vector<Step>& steps, Device device) : steps_(steps), device_(device) {}

  bool launch(const Bindings& bindings, Stream stream) override {
    words_.clear();
    for (const Step& step : steps_) {
      if (step.is_library_call()) step.append_arguments(bindings, words_);
    }
    auto variant = std::ranges::find(variants_, words_, &Variant::library_arguments);
    if (variant == variants_.end()) {
      note_moving_slots(bindings);
      if (!make_room()) return false;
      variant = variants_.insert(variants_.end(), capture(bindings));
    }
    variant->last_launch = ++launches_;
    for (size_t number = 0; number < steps_.size(); ++number) update(*variant, number, bindings, stream);
    variant->graph.launch(stream);
    return true;
  }

  const std::set<int>& moving_slots() const override { return moving_; }

 private:
  struct Variant {
    Key library_arguments;
    Graph graph;
    // For each of Weft's own steps.
    std::vector<Nodes> kernels;
    std::vector<Key> arguments;
    int64_t last_launch = 0;
  };

  // Replaces a graph only if it has gone unused for long, so that ever-new addresses do not mean a capture per call.
  bool make_room() {
    constexpr int64_t kStale = 200;
    if (variants_.size() < kMostGraphs) return true;
    const auto oldest = std::ranges::min_element(variants_, {}, &Variant::last_launch);
    if (++launches_ - oldest->last_launch < kStale) return false;
    variants_.erase(oldest);
    return true;
  }

  void note_moving_slots(const Bindings& bindings) {
    if (previous_addresses_.empty()) previous_addresses_ = bindings.addresses;
    for (const Step& step : steps_) {
      for (const int slot : step.slots()) {
        if (step.is_library_call() && bindings.addresses[slot] != previous_addresses_[slot]) moving_.insert(slot);
      }
    }
    previous_addresses_ = bindings.addresses;
  }

  Variant capture(const Bindings& bindings) const {
    Capture capture(device_);
    std::vector<Nodes> ends, kernels;
    std::vector<Key> arguments(steps_.size());
    for (const Step& step : steps_) {
      Nodes before;
      for (const int earlier : step.dependencies) before.append_range(ends[earlier]);
      capture.continue_from(before);
      step.launch(bindings, capture.stream());
      step.append_arguments(bindings, arguments[ends.size()]);
      ends.push_back(capture.ends());
      kernels.push_back(capture.take_kernels());
    }
    Nodes all;
    for (const Nodes& some : ends) all.append_range(some);
    capture.continue_from(all);
    return {words_, capture.finish(), std::move(kernels), std::move(arguments)};
  }

  void update(Variant& variant, size_t number, const Bindings& bindings, Stream stream) {
    if (variant.kernels[number].empty()) return;
    words_.clear();
    steps_[number].append_arguments(bindings, words_);
    if (words_ == variant.arguments[number]) return;
    const kernels::cuda::KernelUpdate update(variant.graph, variant.kernels[number]);
    steps_[number].launch(bindings, stream);
    variant.arguments[number] = words_;
  }

  const std::vector<Step>& steps_;
  Device device_;
  std::vector<Variant> variants_;
  int64_t launches_ = 0;
  Key words_;
  std::vector<void*> previous_addresses_;
  std::set<int> moving_;
};

}  // namespace

std::unique_ptr<GraphReplay> make_graph_replay(const std::vector<Step>& steps, Device device) {
  return std::make_unique<Replay>(steps, device);
}

std::vector<double> time_steps(const std::vector<Step>& steps, const Bindings& bindings, Stream stream) {
  return kernels::cuda::time_in_turn(stream, steps.size(),
                                     [&](size_t number, Stream captured) { steps[number].launch(bindings, captured); });
}

}  // namespace weft::compiler::cuda
