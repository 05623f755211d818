#pragma once

// The passes from a script to the tasks of a plan, in the order in which they run.

#include "weft/compile/task.h"

namespace weft::compiler {

// One task per call, except for calls that repeat an earlier one.
Work lower(const Script& script);

// Gives library calls a temporary copy of each dense operand in `moving`, so that their addresses stay the same.
void stage_operands(Work& work, const std::set<int>& moving);

// Marks the results that the caller would hold if a later check threw, so that no pass moves them past that check.
void mark_results_before_checks(Work& work);

// Replaces loads of casts, copies, constants and masks by the work that made them.
void recompute_cheap_values(Work& work);

// Removes tasks and stores whose results nothing sees. Checks stay.
void remove_dead_work(Work& work);

// Removes a cast whose wider end is written or read in parts, as by `cat` or `chunk`. The parts' kernels cast instead.
void skip_conversions(Work& work);

// Moves a ReLU into the product just before it, where a kernel that does both may be the fastest.
void fold_activations(Work& work);

// Merges each program with those whose results it reads, wherever one kernel can do both. Then merges pointwise
// programs that lie close together and read the same input.
void fuse(Work& work);

// Replaces a load by the arithmetic that made it, where the kernel loads that arithmetic's inputs anyway. The backward
// pass of a norm and a ReLU, for one, then reads only the norm's input.
void recompute_from_shared_loads(Work& work);

namespace cuda {
// Reading a tensor up to this size again costs little, as it comes from the cache.
inline constexpr int64_t kCachedElements = 1 << 22;

// Where a kernel reduces the rows of large tensors whose columns another sums, as in a layer norm's two gradients, has
// the first make partial sums. The second then reads only those.
void sum_columns_with_rows(Work& work);
}  // namespace cuda

// Has a kernel write a result over a temporary that only it reads, such as a loss's gradient over the logits.
void overwrite_dead_inputs(Work& work);

namespace cuda {
// Where a kernel reads a large tensor only to test it, as ReLU's gradient does, has the tensor's maker store the
// answers as bits. That depends on how the kernels are dealt to threads, so no later pass may change their programs.
void pack_masks(Work& work);
}  // namespace cuda

// Gives one launch to the small tasks that wait for nothing, such as the casts of all weights but the first few.
void batch_openers(Work& work);

// Deals the tasks onto three parallel branches: the longest chain, work that the chain will wait for, and work that
// can lag, such as weight gradients. A branch for every independent task would cost more to start than it gains.
void assign_branches(Work& work);

// Adds a task that fills each temporary with NaN before its first use.
void poison_temporaries(Work& work);

}  // namespace weft::compiler
