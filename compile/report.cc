#include <format>
#include <ostream>

#include "weft/compile/compile.h"

namespace weft {

std::ostream& operator<<(std::ostream& out, const std::vector<PlanReport>& plans) {
  for (const PlanReport& plan : plans) {
    out << plan.instructions << " instructions on " << plan.device;
    if (plan.ran_op_by_op) {
      out << ", run one by one\n";
      continue;
    }
    out << std::format(" as {} kernels{}, with {:.2f} MiB of temporaries\n", plan.kernels.size(),
                       plan.used_cuda_graph ? " in a CUDA graph" : "",
                       static_cast<double>(plan.arena_bytes) / (1 << 20));
    for (const KernelReport& kernel : plan.kernels) {
      out << (kernel.microseconds > 0 ? std::format("{:10.1f} us", kernel.microseconds) : "")
          << std::format("  {:9}", kernel.backend);
      for (const std::string& op : kernel.ops) out << (&op == kernel.ops.data() ? "" : " + ") << op;
      out << '\n';
    }
  }
  return out;
}

}  // namespace weft
