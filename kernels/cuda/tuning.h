#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "weft/core/primitive.h"

namespace weft::kernels::cuda {

using Candidates = std::vector<std::unique_ptr<Executable>>;

// The fastest of a library's candidates for a signature. `suggest(n)` gives up to its first n, in an order that is
// the same on every run, and at least one. They are timed on scratch memory, and the choice is kept on disk under
// `library`, which names the operation and the library's version.
std::unique_ptr<Executable> fastest_candidate(std::string_view library, const Signature& signature, size_t most,
                                              const std::function<Candidates(size_t)>& suggest);

}  // namespace weft::kernels::cuda
