#pragma once

// TensorBoard's Event messages, each framed as a TFRecord and ready to append to an event file.

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::io {

struct EventTime {
  // Seconds since 1970.
  double wall_time;
  int64_t step;
};

// Every file starts with it.
std::string version_record(EventTime time);
// Tells readers to forget what earlier files have from this step on.
std::string restart_record(EventTime time);
std::string scalar_record(EventTime time, std::string_view tag, float value);

}  // namespace weft::io
