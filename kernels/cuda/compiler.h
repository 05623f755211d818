#pragma once

#include <string>

namespace weft::kernels::cuda {

// The machine code for `source` on one architecture, such as 90. It needs no GPU. Results are kept on disk, in
// $WEFT_CACHE_DIR, or else $XDG_CACHE_HOME/weft/kernels, or else ~/.cache/weft/kernels.
std::string compile_to_cubin(const std::string& source, int architecture);

}  // namespace weft::kernels::cuda
