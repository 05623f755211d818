// libFuzzer's entry point. $WEFT_FUZZ_TARGET picks the target.

#include <cstdint>
#include <cstdlib>
#include <map>

#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::fuzz;
  static const auto target = std::map<std::string_view, void (*)(std::string_view)>{
      {"safetensors", safetensors},
      {"npy", npy},
      {"idx", idx},
      {"einsum", einsum}}.at(std::getenv("WEFT_FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
