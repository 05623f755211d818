#include "weft/core/device.h"

#include <charconv>

#include "weft/core/error.h"
#include "weft/core/gpu_runtime.h"
#include "weft/core/instruction.h"
#include "weft/core/last_use.h"

namespace weft {

Device Device::best() { return cuda_device_count() > 0 ? kCuda : kCpu; }

Device Device::parse(std::string_view text) {
  if (text == "cpu") return kCpu;
  constexpr std::string_view kPrefix = "cuda:";
  int index = 0;
  bool valid = text == "cuda";
  if (text.starts_with(kPrefix)) {
    const auto [end, error] = std::from_chars(text.begin() + kPrefix.size(), text.end(), index);
    valid = error == std::errc() && end == text.end();
  }
  if (!valid) fail("Device::parse", "expected cpu, cuda or cuda:N, but got \"", text, '"');
  check_exists("Device::parse", cuda(index));
  return cuda(index);
}

std::string Device::name() const {
  check_exists("Device::name", *this);
  return is_cpu() ? "CPU" : gpu_runtime()->name(*this);
}

int cuda_device_count() {
  static const int count = gpu_runtime() != nullptr ? std::min(gpu_runtime()->device_count(), kMaxGpus) : 0;
  return count;
}

void check_exists(std::string_view op, Device device) {
  if (device.is_cpu() || (device.index() >= 0 && device.index() < cuda_device_count())) return;
  if (gpu_runtime() == nullptr) fail(op, "device ", device, " does not exist: this is a CPU-only build of Weft");
  fail(op, "device ", device, " does not exist: found ", cuda_device_count(), " GPUs");
}

void synchronize(Device device) {
  check_exists("synchronize", device);
  flush();
  if (device.is_cpu()) return;
  gpu_runtime()->synchronize(device);
  release_finished_owners();
  gpu_runtime()->throw_pending_fault(device);
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return device.is_cpu() ? out << "cpu" : out << "cuda:" << device.index();
}

}  // namespace weft
