#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weft/core/format.h"

namespace weft {

// The CPU, or one NVIDIA GPU.
class Device {
 public:
  // The CPU.
  constexpr Device() = default;
  // A GPU by CUDA's number for it. Ops check that it exists; this does not.
  static constexpr Device cuda(int index = 0) { return Device(index); }
  // The first GPU if there is one, or else the CPU.
  static Device best();
  // From "cpu", "cuda" or "cuda:N". The device must exist.
  static Device parse(std::string_view text);

  constexpr bool is_cpu() const { return !is_cuda_; }
  constexpr bool is_cuda() const { return is_cuda_; }
  // The GPU's number; 0 for the CPU.
  constexpr int index() const { return index_; }

  // Such as "NVIDIA H100 80GB HBM3", or "CPU".
  std::string name() const;

  friend constexpr bool operator==(Device, Device) = default;

 private:
  explicit constexpr Device(int index) : is_cuda_(true), index_(index) {}

  bool is_cuda_ = false;
  int index_ = 0;
};

// kCuda is always GPU 0, whichever device is current in CUDA.
inline constexpr Device kCpu;
inline constexpr Device kCuda = Device::cuda();

// The most GPUs that one process uses.
inline constexpr int kMaxGpus = 16;

// The number of usable GPUs: 0 without a driver, and in a CPU-only build.
int cuda_device_count();

// Throws, naming `op`, unless the device exists.
void check_exists(std::string_view op, Device device);

// Waits for all work on the device, and throws if any of it met a bad index.
void synchronize(Device device);

// Prints as "cpu" or "cuda:0".
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace weft

template <>
struct std::formatter<weft::Device> : weft::StreamFormatter {};
