#pragma once

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <functional>
#include <system_error>
#include <utility>

namespace weft::testing {

// Runs `body` in a fork of this process, where it may use EXPECT, but not CUDA. The child never outlives this object.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<void()>& body) {
    std::fflush(nullptr);
    id_ = fork();
    if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (id_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() {
    if (id_ > 0) kill();
  }

  // Waits for its end, and says whether it passed.
  bool join() { return wait() == 0; }

  // Sends SIGKILL, and says whether that is what ended it.
  bool kill() {
    if (id_ > 0) ::kill(id_, SIGKILL);
    return ::testing::KilledBySignal(SIGKILL)(wait());
  }

 private:
  int wait() {
    int status = -1;
    const pid_t id = std::exchange(id_, 0);
    if (id > 0) TEMP_FAILURE_RETRY(waitpid(id, &status, 0));
    return status;
  }

  pid_t id_;
};

}  // namespace weft::testing
