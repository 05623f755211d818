#pragma once

// Making one program of two. Their operands are slots.

#include <optional>
#include <string_view>

#include "weft/kernels/program.h"

namespace weft::compiler {

struct Merged {
  std::optional<kernels::Program> program;
  // If there is none.
  std::string_view obstacle;
};

// One program with the effect of `first` and then `second`, which reads something that `first` stores.
Merged merge(const kernels::Program& first, const kernels::Program& second);

// The same for two programs without reductions that read the same elements, one at each point.
Merged merge_siblings(const kernels::Program& first, const kernels::Program& second);

// The same for any two, where `second` reads, one at each point, elements that `first` reads or stores.
Merged merge_at_any_access(const kernels::Program& first, const kernels::Program& second);

// `consumer` computing for itself what its node `load` reads, if that is what `producer`, which has one store and no
// reduction, stores at the same places.
std::optional<kernels::Program> substitute(const kernels::Program& producer, const kernels::Program& consumer,
                                           int load);

// Whether work that was done once per result has lost its reduction, and so would be done at every point.
bool repeats_a_store(const kernels::Program& program);

}  // namespace weft::compiler
