#include "weft/kernels/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <exception>

int weft::get_num_threads() {
  const int count = settings().threads;
  return count > 0 ? count : omp_get_max_threads();
}

namespace weft::kernels::cpu {

ThreadCountGuard::ThreadCountGuard(int count) : previous_(omp_get_max_threads()) { omp_set_num_threads(count); }

ThreadCountGuard::~ThreadCountGuard() { omp_set_num_threads(previous_); }

void make_threads_fork_safe() {
  // A child would wait forever for the parent's threads. If they end before the fork, both sides start new ones.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

void run_on_threads(int64_t count, const std::function<void(int64_t, int64_t)>& body) {
  if (omp_in_parallel() != 0) return body(0, count);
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
