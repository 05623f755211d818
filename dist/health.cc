#include "weft/dist/health.h"

#include <thread>

#include "weft/core/error.h"

namespace weft::dist {

using Clock = std::chrono::steady_clock;

void Health::set_timeout(Seconds timeout) {
  if (!(timeout.count() > 0)) fail("World", "the timeout must be positive, but is ", timeout.count(), " s");
  timeout_ = timeout;
}

void Health::note_failure(const std::string& reason) {
  std::call_once(first_failure_, [&] {
    reason_ = reason;
    has_failed_ = true;
  });
}

void Health::note_waiting(Clock::time_point start) {
  if (Clock::now() - start > timeout())
    note_failure(concat("a rank has died or is stuck: there was no answer in ", timeout().count(), " s"));
}

void Health::check() const {
  if (has_failed()) fail(kCollectiveOp, reason_);
}

void Health::wait_until(const std::function<bool()>& is_done) {
  // Most waits are shorter than the shortest sleep, and MPI moves data only while it is polled.
  constexpr std::chrono::milliseconds kBusyTime(100);
  for (const Clock::time_point start = Clock::now();; note_waiting(start)) {
    check();
    if (is_done()) return;
    Clock::now() - start < kBusyTime ? std::this_thread::yield()
                                     : std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

}  // namespace weft::dist
