#include "weft/kernels/cuda/hand_written.h"

#include <algorithm>
#include <array>
#include <format>

#include "weft/core/error.h"
#include "weft/kernels/cuda/kernel.h"

namespace weft::kernels::cuda {
namespace {

// Matches prelude.cuh's CallOf.
struct Call {
  std::array<void*, 8> operands;
  std::array<std::byte, 256> parameters;
};

}  // namespace

std::unique_ptr<Executable> prepare_hand_written(const Signature& signature, const HandWritten& kernel,
                                                 std::span<const std::byte> parameters) {
  Call call{};
  if (parameters.size() > call.parameters.size() ||
      signature.inputs.size() + signature.outputs.size() > call.operands.size()) {
    fail(kernel.function, "has too many arguments for a hand-written kernel");
  }
  std::ranges::copy(parameters, call.parameters.begin());
  std::string body = kernel.function + "(args.parameters";
  int position = 0;
  for (const auto* operands : {&signature.inputs, &signature.outputs}) {
    for (const OperandSpec& operand : *operands) {
      body += std::format(", static_cast<{}*>(args.operands[{}])",
                          operand.defined ? type_name(operand.dtype) : "Absent", position++);
    }
  }
  const std::string source =
      kernel_source(kernel.function.substr(0, kernel.function.find('<')), kernel.source,
                    std::format("CallOf<{}>", kernel.parameters_type), body + ");", kernel.threads);
  return executable_from([compiled = Kernel(signature.device, source, kernel.threads), call,
                          blocks = kernel.blocks](const Launch& launch) {
    Call bound = call;
    std::ranges::copy(launch.data, bound.operands.begin());
    compiled.launch(launch.stream, blocks, &bound);
  });
}

}  // namespace weft::kernels::cuda
