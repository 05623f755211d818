#include <algorithm>

#include "weft/compile/passes.h"
#include "weft/kernels/matmul.h"

namespace weft::compiler {
namespace {

using kernels::Op;

// Where the task stores max(x, 0) of all of `product`, in the same layout, if that is all that it does.
std::optional<View> relu_of(const View& product, const Task& task) {
  if (task.programs.size() != 1) return std::nullopt;
  const kernels::Program& program = task.programs[0];
  const auto& nodes = program.nodes;
  if (!std::ranges::equal(nodes, std::array{Op::kLoad, Op::kLiteral, Op::kMaximum, Op::kStore}, {},
                          &kernels::Node::op) ||
      nodes[1].value != Scalar(0))
    return std::nullopt;
  const kernels::Access &from = program.accesses[nodes[0].access], &to = program.accesses[nodes[3].access];
  const bool reads_all = from.operand == product.slot && from.offset == product.layout.offset &&
                         program.sizes.product() == product.layout.sizes.product();
  if (!reads_all || from.strides != to.strides || !Layout{program.sizes, from.strides}.is_dense()) return std::nullopt;
  return View{to.operand, product.dtype, {product.layout.sizes, product.layout.strides, to.offset}};
}

}  // namespace

void fold_activations(Work& work) {
  std::map<int, int> readers;
  for (const Task& task : work.tasks) {
    for (const int slot : effects_of(task, work).reads) ++readers[slot];
  }
  for (size_t number = 0; number + 1 < work.tasks.size(); ++number) {
    Task &task = work.tasks[number], &next = work.tasks[number + 1];
    if (!task.call || !kernels::can_take_relu(*task.call->primitive, signature_of(*task.call, work))) continue;
    View& product = task.call->outputs[0];
    const std::optional<View> result = relu_of(product, next);
    if (!result || !work.slots[product.slot].is_temporary() || readers[product.slot] != 1 ||
        effects_of(task, work).reads.contains(result->slot))
      continue;
    product = *result;
    task.call->attributes = {1};
    task.ops.append_range(next.ops);
    next = {};
  }
  std::erase_if(work.tasks, std::mem_fn(&Task::is_empty));
}

}  // namespace weft::compiler
