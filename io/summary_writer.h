#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "weft/core/tensor.h"

namespace weft::io {

// By default, earlier runs' entries stay.
struct SummaryWriterOptions {
  // For a resumed run: TensorBoard drops what earlier runs logged in the folder from this step on.
  std::optional<int64_t> purge_step;
};

// Logs metrics for `tensorboard --logdir FOLDER`, in a new file of that folder. Use it from one thread at a time.
class SummaryWriter {
 public:
  // Creates the folder if need be.
  explicit SummaryWriter(const std::string& folder, SummaryWriterOptions options = {});
  SummaryWriter(SummaryWriter&& other) noexcept;
  SummaryWriter& operator=(SummaryWriter&& other) noexcept;
  // Flushes, but cannot report a failure as flush() does.
  ~SummaryWriter();

  // TensorBoard keeps values as float32.
  void add_scalar(const std::string& tag, double value, int64_t step);
  // Logs the present value of a tensor of one element, without waiting for its device. Such values are read back
  // together, by the first call that finds 1,024 entries held or the last write 5 seconds old.
  void add_scalar(const std::string& tag, const Tensor& value, int64_t step);

  // Writes all that has been logged.
  void flush();

  // Of the event file.
  const std::string& path() const;

 private:
  class Log;
  std::unique_ptr<Log> log_;
};

}  // namespace weft::io
