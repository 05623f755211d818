#pragma once

#include <memory>
#include <set>
#include <vector>

#include "weft/compile/step.h"

namespace weft::compiler {

// Runs a plan's steps as a CUDA graph, with independent ones on parallel branches. Weft's own kernels take new
// addresses and scalars by an update of their nodes. Library calls cannot, so there is a graph for each of a few sets
// of their addresses.
class GraphReplay {
 public:
  virtual ~GraphReplay() = default;

  // False, having done nothing, if the library calls have had too many sets of addresses.
  virtual bool launch(const Bindings& bindings, Stream stream) = 0;
  // The slots of library calls whose addresses have changed.
  virtual const std::set<int>& moving_slots() const = 0;
};

namespace cuda {

// The steps must outlive it.
std::unique_ptr<GraphReplay> make_graph_replay(const std::vector<Step>& steps, Device device);

// Launches the steps in turn, and returns the microseconds of each.
std::vector<double> time_steps(const std::vector<Step>& steps, const Bindings& bindings, Stream stream);

}  // namespace cuda
}  // namespace weft::compiler
