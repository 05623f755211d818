#pragma once

#include <span>

#include "weft/core/instruction.h"

namespace weft {

// The instruction's signature, given its operands' addresses.
Signature signature_of(const Instruction& instruction, Device device, std::span<void* const> data);

// The executable for that signature, prepared on first use and kept in a bounded cache. The reference lasts until
// this thread's next call.
const Executable& find_executable(const Instruction& instruction, Device device, std::span<void* const> data);

}  // namespace weft
