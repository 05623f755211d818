#include "weft/io/workers.h"

#include <omp.h>

#include <system_error>

#include "weft/core/error.h"
#include "weft/core/settings.h"

namespace weft::io {

Workers::Workers(int count, int64_t window, int64_t first, int64_t last, Make make)
    : make_(std::move(make)), window_(window), next_to_take_(first), next_to_make_(first), last_(last) {
  threads_.reserve(count);
  try {
    while (std::ssize(threads_) < std::min<int64_t>(count, last - first)) threads_.emplace_back(&Workers::work, this);
  } catch (const std::system_error& error) {
    stop();
    fail("DataLoader", "cannot start ", count, " workers: ", error.what());
  }
}

void Workers::stop() {
  {
    const std::scoped_lock lock(mutex_);
    last_ = next_to_make_;
  }
  has_room_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::work() {
  // Otherwise each worker's ops would start a team as large as the machine.
  omp_set_num_threads(1);
  keep_ops_on_this_thread();
  std::unique_lock lock(mutex_);
  while (true) {
    has_room_.wait(lock, [&] { return next_to_make_ == last_ || next_to_make_ < next_to_take_ + window_; });
    if (next_to_make_ == last_) return;
    const int64_t batch = next_to_make_++;
    lock.unlock();
    Outcome outcome;
    try {
      outcome = make_(batch);
    } catch (...) {
      outcome = std::current_exception();
    }
    lock.lock();
    finished_.emplace(batch, std::move(outcome));
    if (batch == next_to_take_) has_next_.notify_one();
  }
}

PendingBatch Workers::take() {
  std::unique_lock lock(mutex_);
  has_next_.wait(lock, [&] { return finished_.contains(next_to_take_); });
  Outcome outcome = std::move(finished_.extract(next_to_take_++).mapped());
  lock.unlock();
  has_room_.notify_one();
  if (const auto* error = std::get_if<std::exception_ptr>(&outcome)) std::rethrow_exception(*error);
  return std::get<PendingBatch>(std::move(outcome));
}

}  // namespace weft::io
