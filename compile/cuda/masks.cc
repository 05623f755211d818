#include <algorithm>

#include "weft/compile/passes.h"
#include "weft/kernels/cuda/generated.h"
#include "weft/kernels/expr.h"

namespace weft::compiler::cuda {
namespace {

using kernels::Access;
using kernels::Node;
using kernels::Op;
using kernels::Program;

constexpr int kLiterals = -1, kSeveral = -2;

// For each node, the one plain load that it is a function of, or one of the two constants above.
std::vector<int> sources_of(const Program& program) {
  std::vector<int> sources;
  for (const Node& node : program.nodes) {
    const bool is_plain_load = node.op == Op::kLoad && node.args[0] == Node::kNone;
    const bool is_arithmetic =
        node.args[0] != Node::kNone && node.access == Node::kNone && !is_reduction(node.op) && node.op != Op::kRequire;
    int source = is_plain_load                              ? static_cast<int>(sources.size())
                 : is_arithmetic || node.op == Op::kLiteral ? kLiterals
                                                            : kSeveral;
    for (const int arg : node.args) {
      if (arg != Node::kNone && sources[arg] != kLiterals)
        source = source == kLiterals || source == sources[arg] ? sources[arg] : kSeveral;
    }
    sources.push_back(source);
  }
  return sources;
}

int add_bits(Program& program, const Access& values, int slot) {
  return add_access(program, {slot, kBool, kMaxAlignment, values.strides, 0, 0, true});
}

int lanes_of_bits(const Program& program, int slot, Device device) {
  const auto bits = std::ranges::find(program.accesses, slot, &Access::operand);
  return kernels::cuda::bit_lanes(program, static_cast<int>(bits - program.accesses.begin()), device);
}

// Moves node `test` of the reader, which is a function of one load, to the program that stores what that loads.
void move_test(Program& maker, Program& reader, int test, Work& work) {
  const std::vector<int> sources = sources_of(reader);
  const int load = sources[test], slot = static_cast<int>(work.slots.size());
  const Access& values = reader.accesses[reader.nodes[load].access];
  const auto writes_values = [&](const Node& node) {
    return is_write(node.op) && maker.accesses[node.access].operand == values.operand;
  };
  const auto store = std::ranges::find_if(maker.nodes, writes_values);
  if (std::ranges::count_if(maker.nodes, writes_values) != 1 || store->op != Op::kStore ||
      maker.sizes.product() != reader.sizes.product() || maker.accesses[store->access].offset != values.offset ||
      !is_dense(maker, *store) || !is_dense(reader, reader.nodes[load]))
    return;

  Program packing = maker, unpacking = reader;
  std::vector<int> copies(test + 1);
  for (int number = 0; number <= test; ++number) {
    if (sources[number] != load && sources[number] != kLiterals) continue;
    copies[number] =
        number == load ? store->args[0] : append(packing, with_copied_args(reader.nodes[number], copies)).node();
  }
  const int bits = add_bits(packing, maker.accesses[store->access], slot);
  append(packing, {Op::kStore, kBool, {copies[test], Node::kNone, Node::kNone}, bits});
  unpacking.nodes[test] = {.op = Op::kLoad, .dtype = kBool, .access = add_bits(unpacking, values, slot)};
  packing = without_dead_code(packing);
  unpacking = without_dead_code(unpacking);
  if (std::ranges::contains(unpacking.accesses, values.operand, &Access::operand) ||
      lanes_of_bits(packing, slot, work.device) != 8 || lanes_of_bits(unpacking, slot, work.device) == 0)
    return;
  work.add_temporary(maker.sizes.product() / 8);
  maker = std::move(packing);
  reader = std::move(unpacking);
}

}  // namespace

void pack_masks(Work& work) {
  std::map<int, Task*> last_writers;
  for (Task& task : work.tasks) {
    if (task.programs.size() == 1 && task.programs[0].sizes.product() > kCachedElements) {
      Program& reader = task.programs[0];
      for (int test = 0; test < std::ssize(reader.nodes); ++test) {
        const int load = sources_of(reader)[test];
        if (reader.nodes[test].dtype != kBool || load < 0) continue;
        const Access& values = reader.accesses[reader.nodes[load].access];
        Task* maker = last_writers[values.operand];
        if (maker != nullptr && maker->programs.size() == 1 && !values.is_bits)
          move_test(maker->programs[0], reader, test, work);
      }
    }
    for (const int slot : effects_of(task, work).writes) last_writers[slot] = &task;
  }
}

}  // namespace weft::compiler::cuda
