// What every kernel of Weft's starts with. NVRTC treats all functions as device functions.

namespace weft {

using int64 = long long;

// Lets the next kernel's blocks take their places now. That hides its launch, but while this kernel runs they hold
// room that a parallel branch could use, so it suits short kernels.
inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A kernel may start before its predecessor ends, so this must precede any use of memory.
inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  if (gridDim.x <= 64) admit_next_kernel();
}

// Applies a warp shuffle to each word of a value.
template <class T, class Shuffle>
T shuffle_words(const T& value, Shuffle shuffle) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) word = shuffle(word);
  T result;
  memcpy(&result, words, sizeof(T));
  return result;
}

// The sum of `value` over this and the warp's earlier threads.
template <class T>
T warp_running_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = shuffle_words(value, [=](unsigned word) { return __shfl_up_sync(~0U, word, distance); });
    if (threadIdx.x % 32 >= distance) value = earlier + value;
  }
  return value;
}

inline unsigned lanes_below() { return (1U << threadIdx.x % 32) - 1; }

inline int64 global_thread() { return int64{blockIdx.x} * blockDim.x + threadIdx.x; }

// The argument of a hand-written kernel.
template <class Parameters>
struct CallOf {
  void* operands[8];
  Parameters parameters;
};

// The element type of an operand that was left out.
struct Absent {};
template <class T>
inline constexpr bool kIsPresent = true;
template <>
inline constexpr bool kIsPresent<Absent> = false;

}  // namespace weft
