#include "weft/core/executable_cache.h"

#include <array>
#include <bit>
#include <utility>

#include "weft/core/per_thread.h"
#include "weft/core/recent_cache.h"

namespace weft {
namespace {

// A signature flattened to words, which is quicker to build and compare.
using Key = std::vector<int64_t>;

int alignment_of(const void* address) {
  return 1 << std::countr_zero(reinterpret_cast<uintptr_t>(address) | kMaxAlignment);
}

// Takes no lock. Two entries per hash value keep a pair of colliding keys from evicting each other on every step.
class ThreadCache {
 public:
  const Executable& find(const Instruction& instruction, Device device, std::span<void* const> data) {
    const std::span<const int64_t> key = build_key(instruction, device, data);
    uint64_t hash = 0;
    for (const int64_t word : key) hash = std::rotl(hash, 7) + static_cast<uint64_t>(word);
    auto& [recent, earlier] = sets_[hash * 0x9e3779b97f4a7c15U >> (64 - kSetBits)];
    if (recent.has(key)) return *recent.executable;
    if (earlier.has(key)) return *earlier.executable;

    // Never destroyed: CUDA may be gone by then.
    static auto& shared = *new RecentCache<Key, const Executable>(8192);
    Entry entry{.key = {key.begin(), key.end()}};
    entry.executable = shared.find(entry.key);
    if (entry.executable == nullptr)
      entry.executable = shared.keep(entry.key, instruction.primitive.prepare(signature_of(instruction, device, data)));
    earlier = std::exchange(recent, std::move(entry));
    return *recent.executable;
  }

 private:
  static constexpr int kSetBits = 9;

  struct Entry {
    // Keys are short, so a loop without branches beats a call to memcmp.
    bool has(std::span<const int64_t> wanted) const {
      if (key.size() != wanted.size()) return false;
      int64_t differences = 0;
      for (size_t i = 0; i < key.size(); ++i) differences |= key[i] ^ wanted[i];
      return differences == 0;
    }

    Key key;
    std::shared_ptr<const Executable> executable;
  };

  std::span<const int64_t> build_key(const Instruction& instruction, Device device, std::span<void* const> data) {
    const size_t most_words = 3 + instruction.attributes.size() + data.size() * (1 + 2 * kMaxRank);
    if (words_.size() < most_words) words_.resize(most_words);
    int64_t* next = words_.data();
    *next++ = reinterpret_cast<intptr_t>(&instruction.primitive);
    *next++ = int64_t{device.is_cuda() ? device.index() + 1 : 0} << 32 | settings().bits();
    *next++ = static_cast<int64_t>(instruction.inputs.size() << 32 | instruction.outputs.size());
    auto address = data.begin();
    for (const List<TensorRef>* tensors : {&instruction.inputs, &instruction.outputs}) {
      for (const Tensor& tensor : *tensors) {
        const int alignment = alignment_of(*address++);
        if (!tensor.defined()) {
          *next++ = -1;
          continue;
        }
        const auto& [sizes, strides, offset] = tensor.layout();
        *next++ = sizes.size() << 16 | alignment << 8 | static_cast<int>(tensor.dtype());
        for (int dim = 0; dim < sizes.size(); ++dim) {
          *next++ = sizes[dim];
          *next++ = sizes[dim] == 1 ? 0 : strides[dim];
        }
      }
    }
    for (const int64_t attribute : instruction.attributes) *next++ = attribute;
    return {words_.data(), next};
  }

  Key words_;
  std::vector<std::array<Entry, 2>> sets_{size_t{1} << kSetBits};
};

}  // namespace

Signature signature_of(const Instruction& instruction, Device device, std::span<void* const> data) {
  auto address = data.begin();
  const auto specs_of = [&](List<TensorRef> tensors) {
    std::vector<OperandSpec> specs;
    for (const Tensor& tensor : tensors) {
      const int alignment = alignment_of(*address++);
      specs.emplace_back();
      if (!tensor.defined()) continue;
      specs.back() = {
          true, tensor.dtype(), {tensor.sizes(), tensor.layout().broadcast_strides(tensor.dim())}, alignment};
    }
    return specs;
  };
  return {.device = device,
          .inputs = specs_of(instruction.inputs),
          .outputs = specs_of(instruction.outputs),
          .attributes = {instruction.attributes.begin(), instruction.attributes.end()},
          .settings = settings()};
}

const Executable& find_executable(const Instruction& instruction, Device device, std::span<void* const> data) {
  return per_thread<ThreadCache>().find(instruction, device, data);
}

}  // namespace weft
