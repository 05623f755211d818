#include <algorithm>
#include <format>
#include <ostream>

#include "weft/core/error.h"
#include "weft/profile/profile.h"

namespace weft {
namespace {

void print_ops(std::ostream& out, std::vector<Profile::Op> ops) {
  std::ranges::stable_sort(ops, std::greater(), &Profile::Op::device_microseconds);
  double total = 0;
  for (const Profile::Op& op : ops) total += op.device_microseconds;
  out << " device ms  share    count    each us  device   backend   op\n";
  for (const auto& [name, backend, device, count, microseconds] : ops) {
    out << std::format("{:10.3f} {:5.1f}% {:8} {:10.1f}  {:8} {:9} {}\n", microseconds / 1e3,
                       total > 0 ? 100 * microseconds / total : 0, count, microseconds / static_cast<double>(count),
                       concat(device), backend, name);
  }
  out << std::format("{:10.3f} in all\n", total / 1e3);
}

void print_ranges(std::ostream& out, const std::vector<Profile::Range>& ranges) {
  out << "\n device ms    host ms    count  range\n";
  for (const Profile::Range& range : ranges) {
    out << std::format("{:10.3f} {:10.3f} {:8}  {}\n", range.device_microseconds / 1e3, range.host_microseconds / 1e3,
                       range.count, range.name);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  print_ops(out, profile.ops);
  if (!profile.ranges.empty()) print_ranges(out, profile.ranges);
  out << '\n';
  for (const auto& [device, bytes] : profile.peaks)
    out << "Peak memory on " << device << std::format(": {:.1f} MiB\n", static_cast<double>(bytes) / (1 << 20));
  if (profile.untraced_events > 0) out << "The trace leaves out " << profile.untraced_events << " later events\n";
  return out;
}

}  // namespace weft
