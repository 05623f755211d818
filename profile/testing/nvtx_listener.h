#pragma once

// Stands in for Nsight, which NVTX loads as a shared library.

#include <string>
#include <vector>

namespace weft::testing {

// Each range's name when it opens, and "end" when one closes. Call it before the process opens its first range.
std::vector<std::string>& listen_to_nvtx();

}  // namespace weft::testing
