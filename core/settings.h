#pragma once

// Process-wide choices that decide which kernels run. All start as false.

namespace weft {

// Lets float32 matmul and convolution on a GPU round their inputs to TF32's 10 bits, which is faster.
void set_tf32(bool allowed);

// Makes every result repeat bit for bit on the same machine: no atomic additions, no library engine that uses
// them, and no choice of engine by timing.
void set_deterministic(bool required);

// Runs the vendor's kernel (cuDNN, cuSOLVER) even where Weft's own is the faster default.
void set_vendor_kernels(bool preferred);

// One word, so that every op reads it with one load.
struct alignas(4) Settings {
  bool tf32 = false;
  bool deterministic = false;
  bool vendor_kernels = false;
};

Settings settings();

}  // namespace weft
