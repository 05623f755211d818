#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "weft/io/uploader.h"

namespace weft::io {

// Threads that make batches [first, last) ahead of one consumer, which gets them in order.
class Workers {
 public:
  using Make = std::function<PendingBatch(int64_t batch)>;

  // Batch b + window is not begun before batch b has been taken.
  Workers(int count, int64_t window, int64_t first, int64_t last, Make make);
  // Waits for the batches that have been begun.
  ~Workers() { stop(); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // The next batch, or the exception that making it threw.
  PendingBatch take();

 private:
  using Outcome = std::variant<PendingBatch, std::exception_ptr>;

  void work();
  void stop();

  const Make make_;
  const int64_t window_;
  std::mutex mutex_;
  std::condition_variable has_room_, has_next_;
  int64_t next_to_take_, next_to_make_, last_;
  std::map<int64_t, Outcome> finished_;
  std::vector<std::thread> threads_;
};

}  // namespace weft::io
