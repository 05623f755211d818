#pragma once

// Process-wide choices that decide which kernels run. All start as false or 0.

#include <cstdint>

namespace weft {

// Lets float32 matmul and convolution on a GPU round their inputs to TF32's 10 bits, which is faster.
void set_tf32(bool allowed);

// Makes every result repeat bit for bit on the same machine: no atomic additions, no library engine that uses
// them, and no choice of engine by timing.
void set_deterministic(bool required);

// Runs the vendor's kernel (cuDNN, cuSOLVER) even where Weft's own is the faster default.
void set_vendor_kernels(bool preferred);

// Makes CPU ops use up to `count` threads, whichever thread calls them, and leaves the host's OpenMP setting alone.
// With 0, they follow that setting.
void set_num_threads(int count);
// How many this thread's CPU ops use. Defined in weft/kernels.
int get_num_threads();
// Makes that 1 for the rest of this thread's life, as suits one of many workers.
void keep_ops_on_this_thread();

// What the setters above have chosen. It is one word, so that every op reads it with one load.
struct alignas(8) Settings {
  bool tf32 = false;
  bool deterministic = false;
  bool vendor_kernels = false;
  // oneDNN's kernels are made for a number of threads.
  int16_t threads = 0;

  // As part of a key: the low 32 bits of a word.
  int64_t bits() const { return threads << 3 | tf32 << 2 | deterministic << 1 | int{vendor_kernels}; }
  static Settings from_bits(int64_t bits) {
    return {(bits & 4) != 0, (bits & 2) != 0, (bits & 1) != 0, static_cast<int16_t>(bits >> 3)};
  }
};

// Those that this thread's ops run under.
Settings settings();

}  // namespace weft
