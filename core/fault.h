#pragma once

// What a kernel reports when it meets a bad value, such as an index out of range. NVRTC compiles this file too.

namespace weft {

struct Fault {
  // Static text in host memory. The message's first "{}" stands for `value`, and a second for `limit`.
  const char* op = nullptr;
  const char* message = nullptr;
  long long value = 0;
  long long limit = 0;
};

// A GPU's flag, in its own memory so that kernels read it cheaply. The first kernel to raise it fills in `report`,
// which is host memory, so that checking after a host read needs no further copy.
struct FaultFlag {
  unsigned raised;
  Fault* report;
};

#ifndef __CUDACC_RTC__
[[noreturn]] void throw_fault(const Fault& fault);
#endif

}  // namespace weft
