#include "weft/compile/arena.h"

#include <algorithm>

namespace weft::compiler {
namespace {

// What cuBLASLt and cuDNN ask of a workspace.
constexpr int64_t kAlignment = 256;

// Which steps must finish before which, directly or not.
class Ancestry {
 public:
  // Also removes each dependency that the others imply.
  explicit Ancestry(Dependencies& dependencies)
      : ancestors_(dependencies.size(), std::vector<uint64_t>(dependencies.size() / 64 + 1)) {
    for (int step = 0; step < std::ssize(dependencies); ++step) {
      const std::vector<int> latest_first(dependencies[step].rbegin(), dependencies[step].rend());
      for (const int earlier : latest_first) {
        if (precedes(earlier, step)) dependencies[step].erase(earlier);
        std::ranges::transform(ancestors_[step], ancestors_[earlier], ancestors_[step].begin(), std::bit_or());
        ancestors_[step][earlier / 64] |= uint64_t{1} << earlier % 64;
      }
    }
  }

  bool precedes(int earlier, int later) const { return (ancestors_[later][earlier / 64] >> earlier % 64 & 1) != 0; }

 private:
  std::vector<std::vector<uint64_t>> ancestors_;
};

int64_t end_of(const Block& block) { return (block.offset + block.bytes + kAlignment - 1) / kAlignment * kAlignment; }

// Largest first, each in the lowest gap among the blocks that it cannot share with.
template <class EndsBefore>
int64_t pack(std::vector<Block>& blocks, const EndsBefore& ends_before) {
  std::vector<Block*> by_size, by_offset;
  for (Block& block : blocks) by_size.push_back(&block);
  std::ranges::stable_sort(by_size, std::greater(), &Block::bytes);
  int64_t total = 0;
  for (Block* block : by_size) {
    block->offset = 0;
    for (const Block* placed : by_offset) {
      if (placed->offset >= block->offset + block->bytes) break;
      if (!ends_before(*placed, *block) && !ends_before(*block, *placed))
        block->offset = std::max(block->offset, end_of(*placed));
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, block->offset, {}, &Block::offset), block);
    total = std::max(total, end_of(*block));
  }
  return total;
}

bool ends_earlier(const Block& a, const Block& b) { return a.users.back() < b.users.front(); }

}  // namespace

int64_t place_blocks(std::vector<Block>& blocks, Dependencies& dependencies, bool runs_in_parallel) {
  const int64_t least = pack(blocks, ends_earlier);
  if (!runs_in_parallel) return least;

  // Sharing only where the steps are ordered anyway keeps every branch free, and is worth a little memory.
  const Ancestry ancestry(dependencies);
  const auto is_ordered = [&](const Block& a, const Block& b) {
    return ends_earlier(a, b) && std::ranges::all_of(a.users, [&](int earlier) {
             return std::ranges::all_of(b.users, [&](int later) { return ancestry.precedes(earlier, later); });
           });
  };
  constexpr int64_t kSpareBytes = 16 << 20;
  if (const int64_t total = pack(blocks, is_ordered); total <= least + kSpareBytes) return total;

  // Otherwise a branch may lag only this many steps before the others wait for its memory.
  constexpr int kMostLag = 24;
  const int64_t total = pack(blocks, [&](const Block& a, const Block& b) {
    return a.users.back() + kMostLag < b.users.front() || is_ordered(a, b);
  });
  for (const Block& a : blocks) {
    for (const Block& b : blocks) {
      if (!ends_earlier(a, b) || std::max(a.offset, b.offset) >= std::min(a.offset + a.bytes, b.offset + b.bytes))
        continue;
      for (const int later : b.users) dependencies[later].insert(a.users.begin(), a.users.end());
    }
  }
  const Ancestry reduced(dependencies);
  return total;
}

}  // namespace weft::compiler
