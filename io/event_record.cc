#include "weft/io/event_record.h"

#include <bit>

namespace weft::io {
namespace {

// The numbers of the fields, in TensorBoard's event.proto and summary.proto.
constexpr int kEventWallTime = 1, kEventStep = 2, kEventFileVersion = 3, kEventSummary = 5, kEventSessionLog = 7;
constexpr int kSummaryValue = 1, kValueTag = 1, kValueSimple = 2, kSessionStatus = 1;
constexpr int kStatusStart = 1;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

template <class T>
std::string fixed(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(int number, WireType type, std::string_view bytes) {
  return varint(number << 3 | type).append(type == kDelimited ? varint(bytes.size()) : "").append(bytes);
}

// CRC-32C, which zlib lacks, with TFRecord's mask.
uint32_t checksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78U);
  }
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

std::string record(EventTime time, const std::string& content) {
  const std::string event =
      field(kEventWallTime, kFixed64, fixed(time.wall_time)) + field(kEventStep, kVarint, varint(time.step)) + content;
  const std::string length = fixed<uint64_t>(event.size());
  return length + fixed(checksum(length)) + event + fixed(checksum(event));
}

}  // namespace

std::string version_record(EventTime time) {
  return record(time, field(kEventFileVersion, kDelimited, "brain.Event:2"));
}

std::string restart_record(EventTime time) {
  return record(time, field(kEventSessionLog, kDelimited, field(kSessionStatus, kVarint, varint(kStatusStart))));
}

std::string scalar_record(EventTime time, std::string_view tag, float value) {
  const std::string entry = field(kValueTag, kDelimited, tag) + field(kValueSimple, kFixed32, fixed(value));
  return record(time, field(kEventSummary, kDelimited, field(kSummaryValue, kDelimited, entry)));
}

}  // namespace weft::io
