#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "weft/dist/world.h"

namespace weft::dist {

// The op() of errors about other ranks.
inline constexpr const char* kCollectiveOp = "collective";

// A world's timeout, and its first failure, which is for good. Threads share it.
class Health {
 public:
  explicit Health(Seconds timeout) { set_timeout(timeout); }

  Seconds timeout() const { return timeout_; }
  void set_timeout(Seconds timeout);

  bool has_failed() const { return has_failed_; }
  void note_failure(const std::string& reason);
  // Notes a failure if a wait that began at `start` has gone on too long.
  void note_waiting(std::chrono::steady_clock::time_point start);
  // Throws if there has been a failure.
  void check() const;
  // Polls, and throws at the timeout or at any other failure.
  void wait_until(const std::function<bool()>& is_done);

 private:
  std::atomic<Seconds> timeout_;
  std::once_flag first_failure_;
  std::string reason_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace weft::dist
