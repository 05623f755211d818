#pragma once

#include <string>

#include "weft/kernels/program.h"

namespace weft::kernels {

// The program as text, one node per line.
std::string listing(const Program& program);

}  // namespace weft::kernels
