#include "weft/kernels/formula.h"

#include "weft/kernels/cpu/interpreter.h"
#include "weft/kernels/cuda/generated.h"

namespace weft::kernels {

std::unique_ptr<Executable> prepare_programs(std::vector<Program> programs, const Signature& signature) {
  std::erase_if(programs, std::not_fn(does_work));
  const auto prepare = signature.device.is_cpu() ? cpu::prepare_interpreted : WEFT_IF_CUDA(cuda::prepare_generated);
  return prepare(programs, signature);
}

std::vector<Program> Formula::programs(const Signature& signature) const {
  const int groups = group_.outputs == 0 ? 1 : static_cast<int>(signature.outputs.size()) / group_.outputs;
  std::vector<Program> programs;
  for (int group = 0; group < groups; ++group) {
    Builder builder(name(), signature, group * group_.inputs, group * group_.outputs);
    body_(builder);
    programs.push_back(builder.finish());
  }
  return programs;
}

}  // namespace weft::kernels
