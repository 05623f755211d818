#include "weft/io/summary_writer.h"

#include <chrono>
#include <filesystem>
#include <format>
#include <map>
#include <random>

#include "weft/core/gpu_runtime.h"
#include "weft/core/host_stream.h"
#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/io/event_record.h"
#include "weft/io/file.h"
#include "weft/io/json.h"
#include "weft/ops/creation.h"

namespace weft::io {
namespace {

constexpr const char* kOp = "SummaryWriter";
constexpr int64_t kMostHeld = 1024;
constexpr size_t kMostIdleTrays = 16;
constexpr std::chrono::seconds kLongestHeld(5);

EventTime now(int64_t step) {
  return {std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(), step};
}

// TensorBoard reads a folder's files in the order of their names.
std::string new_file_in(const std::filesystem::path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (error) fail(kOp, folder.string(), ": ", error.message());
  return folder / std::format("events.out.tfevents.{:.6f}.{:08x}", now(0).wall_time, std::random_device()());
}

// One tag that protobuf cannot parse would hide the rest of the file from TensorBoard.
const std::string& checked_tag(const std::string& tag) {
  if (tag.empty()) fail("add_scalar", "the tag is empty");
  try {
    std::ignore = Json(tag).dump();
  } catch (const Json::exception&) {
    fail("add_scalar", "the tag is not UTF-8");
  }
  return tag;
}

// Values that one stream has written, each at the position of its entry.
struct Tray {
  Stream stream;
  Tensor values;

  // Unlike to_vector(), this leaves a pending fault of the device for the training loop to be told of.
  std::vector<float> read() const {
    if (stream.device().is_cpu()) return values.to_vector<float>();
    std::vector<float> host(values.numel());
    // The host program may have destroyed the stream that wrote them.
    const Stream reader = Stream::current(stream.device());
    if (const SharedEvent end = end_of_work(stream)) gpu_runtime()->wait(reader, end.get());
    gpu_runtime()->copy(host.data(), address_of(values, reader), host.size() * sizeof(float), reader);
    gpu_runtime()->synchronize(reader);
    return host;
  }
};

}  // namespace

class SummaryWriter::Log {
 public:
  Log(const std::string& folder, SummaryWriterOptions options) : path_(new_file_in(folder)), file_(kOp, path_) {
    file_.append(version_record(now(0)));
    if (options.purge_step) file_.append(restart_record(now(*options.purge_step)));
  }

  ~Log() {
    try {
      write();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a destructor has no one to tell
    }
  }

  const std::string& path() const { return path_; }

  void add(const std::string& tag, double value, int64_t step) {
    make_room();
    held_.push_back({now(step), tag, static_cast<float>(value)});
    // A number waits only to keep its place behind tensors.
    if (!held_.front().tray || is_overdue()) write();
  }

  void add(const std::string& tag, const Tensor& value, int64_t step) {
    make_room();
    const size_t tray = tray_for(Stream::current(value.device()));
    trays_[tray].values[std::ssize(held_)].copy_(value.detach().reshape({}));
    held_.push_back({now(step), tag, 0, tray});
    if (is_overdue()) write();
  }

  void write() {
    std::map<size_t, std::vector<float>> values;
    std::string records;
    for (size_t i = 0; i < held_.size(); ++i) {
      const auto& [time, tag, number, tray] = held_[i];
      if (tray && !values.contains(*tray)) {
        weft::flush();
        values[*tray] = trays_[*tray].read();
      }
      records += scalar_record(time, tag, tray ? values[*tray][i] : number);
    }
    file_.append(records);
    held_.clear();
    if (trays_.size() > kMostIdleTrays) trays_.clear();
    last_write_ = std::chrono::steady_clock::now();
  }

 private:
  struct Entry {
    EventTime time;
    std::string tag;
    float number;
    // Where the value is, if it came as a tensor.
    std::optional<size_t> tray;
  };

  bool is_overdue() const { return std::chrono::steady_clock::now() - last_write_ > kLongestHeld; }

  void make_room() {
    if (held_.size() == kMostHeld) write();
  }

  size_t tray_for(Stream stream) {
    const size_t position = std::ranges::find(trays_, stream, &Tray::stream) - trays_.begin();
    // It outlives a compiled call, even one that fails.
    const Unrecorded unrecorded;
    if (position == trays_.size()) trays_.push_back({stream, zeros({kMostHeld}, {kFloat32, stream.device()})});
    return position;
  }

  std::string path_;
  OutputFile file_;
  std::vector<Entry> held_;
  std::vector<Tray> trays_;
  std::chrono::steady_clock::time_point last_write_ = std::chrono::steady_clock::now();
};

SummaryWriter::SummaryWriter(const std::string& folder, SummaryWriterOptions options)
    : log_(std::make_unique<Log>(folder, options)) {}
SummaryWriter::SummaryWriter(SummaryWriter&& other) noexcept = default;
SummaryWriter& SummaryWriter::operator=(SummaryWriter&& other) noexcept = default;
SummaryWriter::~SummaryWriter() = default;

void SummaryWriter::add_scalar(const std::string& tag, double value, int64_t step) {
  log_->add(checked_tag(tag), value, step);
}

void SummaryWriter::add_scalar(const std::string& tag, const Tensor& value, int64_t step) {
  check_not_complex("add_scalar", value);
  if (value.numel() != 1) fail("add_scalar", '"', tag, "\" needs one element, but has shape ", value.sizes());
  log_->add(checked_tag(tag), value, step);
}

void SummaryWriter::flush() { log_->write(); }

const std::string& SummaryWriter::path() const { return log_->path(); }

}  // namespace weft::io
