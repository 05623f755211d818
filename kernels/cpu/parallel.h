#pragma once

#include <cstdint>
#include <functional>

#include "weft/core/settings.h"

namespace weft::kernels::cpu {

// Simple operations on this many elements take about as long as waking the other threads.
inline constexpr int64_t kWorthThreading = 1 << 16;

// Call it before using OpenMP.
void make_threads_fork_safe();

// Makes OpenMP libraries on this thread use `count` threads, and then gives the host program its own setting back.
class ThreadCountGuard {
 public:
  explicit ThreadCountGuard(int count = get_num_threads());
  ~ThreadCountGuard();
  ThreadCountGuard(const ThreadCountGuard&) = delete;
  ThreadCountGuard& operator=(const ThreadCountGuard&) = delete;

 private:
  int previous_, was_dynamic_;
};

bool is_in_parallel_region();
void run_on_threads(int64_t count, const std::function<void(int64_t, int64_t)>& body);

// Calls body(first, last) on parts of [0, count), each item of which costs about `work` simple operations. The parts
// run on OpenMP's threads if the whole is worth it. An exception from any part reaches the caller.
template <class Body>
void parallel_for(int64_t count, int64_t work, const Body& body) {
  if (count > 1 && count * work >= kWorthThreading) {
    run_on_threads(count, std::cref(body));
  } else if (count > 0) {
    body(int64_t{0}, count);
  }
}

}  // namespace weft::kernels::cpu
