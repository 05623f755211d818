#pragma once

namespace weft::io {

// For load_safetensors and load_npy.
struct LoadOptions {
  // Maps the file instead of copying it: loading takes no time, and pages are read when first used. Writing to the
  // tensors never changes the file. But while they live, a program that overwrites the file in place changes their
  // values, and one that truncates it ends this process with SIGBUS. Weft's own saves do neither.
  bool mmap = false;
};

}  // namespace weft::io
