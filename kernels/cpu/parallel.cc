#include "weft/kernels/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <exception>

int weft::get_num_threads() {
  const int count = settings().threads;
  return std::min(count > 0 ? count : omp_get_max_threads(), omp_get_thread_limit());
}

namespace weft::kernels::cpu {

// oneDNN leaves work undone if it gets fewer threads than it asks for, so OpenMP must not adjust the count.
ThreadCountGuard::ThreadCountGuard(int count) : previous_(omp_get_max_threads()), was_dynamic_(omp_get_dynamic()) {
  omp_set_num_threads(count);
  omp_set_dynamic(0);
}

ThreadCountGuard::~ThreadCountGuard() {
  omp_set_num_threads(previous_);
  omp_set_dynamic(was_dynamic_);
}

void make_threads_fork_safe() {
  // A child would wait forever for the parent's threads. If they end before the fork, both sides start new ones.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

bool is_in_parallel_region() { return omp_in_parallel() != 0; }

void run_on_threads(int64_t count, const std::function<void(int64_t, int64_t)>& body) {
  if (is_in_parallel_region()) return body(0, count);
  make_threads_fork_safe();
  std::exception_ptr error;
  // Always the whole team: libgomp ends and restarts threads when its size changes.
#pragma omp parallel num_threads(get_num_threads())
  {
    const int64_t threads = omp_get_num_threads(), thread = omp_get_thread_num();
    const int64_t first = count * thread / threads, last = count * (thread + 1) / threads;
    try {
      if (first < last) body(first, last);
    } catch (...) {
#pragma omp critical
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace weft::kernels::cpu
