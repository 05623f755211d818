#pragma once

#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <string>

namespace weft::examples {

// A progress bar. Where the output is not a terminal, it prints only its last state.
class Progress {
 public:
  Progress(const std::string& title, int64_t steps)
      : bar_(indicators::option::PrefixText(title + ' '), indicators::option::BarWidth(30),
             indicators::option::MaxProgress(steps), indicators::option::ShowElapsedTime(true)),
        steps_(steps) {}

  void advance() {
    if (++done_ < steps_ && is_terminal_) bar_.set_progress(done_);
  }

  void finish(const std::string& summary) {
    bar_.set_option(indicators::option::PostfixText(summary));
    bar_.set_progress(steps_);
  }

 private:
  indicators::ProgressBar bar_;
  int64_t steps_, done_ = 0;
  bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
};

}  // namespace weft::examples
