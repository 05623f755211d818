#include "weft/kernels/cuda/generated.h"

#include <array>
#include <bit>
#include <limits>

#include "weft/core/cuda/runtime.h"
#include "weft/kernels/cuda/generator.h"
#include "weft/kernels/cuda/kernel.h"

namespace weft::kernels::cuda {
namespace {

using Source = Parameters::Source;

// CUDA's limit on a kernel's parameters, and the size up to which launches stay quick.
constexpr size_t kMostWords = 4095, kMostBatchedWords = 512;

// Kernels on one stream run in turn and leave these at zero, so they can all share them.
struct ArrivalCounters {
  explicit ArrivalCounters(Stream stream) {
    constexpr size_t kBytes = kArrivalCounters * sizeof(unsigned);
    weft::cuda::check(cudaMalloc(&memory, kBytes), "allocate");
    weft::cuda::check(cudaMemsetAsync(memory, 0, kBytes, weft::cuda::native(stream)), "allocate");
  }

  void* memory = nullptr;
};

// One launch, of one kernel with one or more sets of parameters.
class Call {
 public:
  Call(const char* name, Device device, std::span<const GeneratedKernel> parts)
      : words_(std::bit_ceil(parts.size()), std::numeric_limits<int64_t>::max()),
        kernel_(device, source_of(name, parts[0], static_cast<int>(words_.size())), parts[0].threads) {
    const size_t total = words_.size() * (1 + parts[0].parameters.words().size());
    if (total > kMostWords) fail(name, "has too many operands for one kernel");
    for (size_t segment = 0; segment < parts.size(); ++segment) {
      const Parameters& parameters = parts[segment].parameters;
      words_[segment] = blocks_;
      blocks_ += parts[segment].blocks;
      const size_t first = words_.size();
      words_.append_range(parameters.words());
      for (Parameters::Binding binding : parameters.bindings()) {
        binding.word += first;
        if (binding.source == Source::kFaultFlag) {
          words_[binding.word] = reinterpret_cast<intptr_t>(weft::cuda::fault_flag(device));
        } else {
          bindings_.push_back(binding);
        }
      }
    }
    words_.resize(total);
  }

  void launch(const Launch& launch) const {
    std::array<int64_t, kMostWords> words;
    std::ranges::copy(words_, words.begin());
    for (const auto& [source, word, number, dtype] : bindings_) {
      if (source == Source::kOperand) {
        words[word] = reinterpret_cast<intptr_t>(launch.data[number]);
      } else if (source == Source::kScalar) {
        launch.scalars[number].write(dtype, &words[word]);
      } else if (source == Source::kWorkspace) {
        words[word] = reinterpret_cast<intptr_t>(launch.workspace) + number;
      } else {
        words[word] = reinterpret_cast<intptr_t>(launch.counters != nullptr
                                                     ? launch.counters
                                                     : weft::cuda::for_stream<ArrivalCounters>(launch.stream).memory);
      }
    }
    kernel_.launch(launch.stream, blocks_, words.data());
  }

 private:
  std::vector<int64_t> words_;
  Kernel kernel_;
  std::vector<Parameters::Binding> bindings_;
  int64_t blocks_ = 0;
};

class GeneratedExecutable final : public Executable {
 public:
  GeneratedExecutable(const std::vector<Program>& programs, const Signature& signature) {
    const Target target{.multiprocessors = weft::cuda::describe(signature.device).multiprocessors,
                        .deterministic = signature.settings.deterministic,
                        .is_batched = programs.size() > 1,
                        .knows_aliasing = signature.is_planned};
    std::map<std::string, std::vector<GeneratedKernel>> alike;
    for (const Program& program : programs) {
      const Generated generated = generate(program, target);
      workspace_bytes_ = std::max(workspace_bytes_, generated.workspace_bytes);
      counter_bytes_ = std::max(counter_bytes_, generated.counter_bytes);
      for (const GeneratedKernel& kernel : generated.kernels) {
        if (signature.is_planned && !alike.contains(kernel.declarations + kernel.body))
          source_ += kernel.declarations + kernel.body;
        // Those that use the workspace must run one after another.
        if (generated.workspace_bytes > 0) {
          calls_.emplace_back(program.name, signature.device, std::span(&kernel, 1));
        } else {
          alike[kernel.declarations + kernel.body].push_back(kernel);
        }
      }
    }
    for (const auto& [text, kernels] : alike) {
      const size_t most =
          std::bit_floor(std::max<size_t>(kMostBatchedWords / (kernels[0].parameters.words().size() + 1), 1));
      for (size_t first = 0; first < kernels.size(); first += most) {
        calls_.emplace_back(programs[0].name, signature.device,
                            std::span(kernels).subspan(first, std::min(most, kernels.size() - first)));
      }
    }
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }
  size_t counter_bytes() const override { return counter_bytes_; }
  std::string source() const override { return source_; }

  void launch(const Launch& launch) const override {
    for (const Call& call : calls_) call.launch(launch);
  }

 private:
  std::vector<Call> calls_;
  size_t workspace_bytes_ = 0, counter_bytes_ = 0;
  std::string source_;
};

}  // namespace

int bit_lanes(const Program& program, int access, Device device) {
  const Geometry g = choose_geometry(program, {weft::cuda::describe(device).multiprocessors});
  return !g.is_ragged && !g.has_adjacent_slots && is_packed(program, g.space, access, g.inner_axis(), g.lanes) ? g.lanes
                                                                                                               : 0;
}

int64_t partial_sum_count(const Program& program, Device device) {
  // The sums take so many registers that few threads fit. With few rows each, the parts would cost more than they save.
  constexpr int64_t kThreadsPerMultiprocessor = 256, kLeastRows = 4;
  if (!has_reduction(program) || has_scatter(program)) return 0;
  const int multiprocessors = weft::cuda::describe(device).multiprocessors;
  const Geometry g = choose_geometry(program, {multiprocessors});
  if (!g.space.swept_is_inner || !g.is_resident || g.threads() > kThreadsPerMultiprocessor) return 0;
  const int64_t rows = ceil_div(g.kept_count, multiprocessors * kThreadsPerMultiprocessor / g.swept_threads);
  return rows < kLeastRows ? 0 : ceil_div(g.kept_count, std::min(rows, kMostSteps));
}

std::unique_ptr<Executable> prepare_generated(const std::vector<Program>& programs, const Signature& signature) {
  return std::make_unique<GeneratedExecutable>(programs, signature);
}

}  // namespace weft::kernels::cuda
