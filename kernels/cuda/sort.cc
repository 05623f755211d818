#include "weft/kernels/sort.h"

#include <bit>
#include <utility>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/cuda/kernel.h"
#include "weft/kernels/scan.h"
#include "weft/kernels/schedule.h"
#include "weft/kernels/sort_source.h"

namespace weft::kernels::cuda {
namespace {

// These match sort.cuh.
constexpr int64_t kThreads = 256, kDigits = 256, kTileLength = 4096;
constexpr int64_t kLongestCounted = 128;

// Attributes: whether the order is descending, the tiles per row, the digit's shift and the count to keep.
SortShape shape_of(const Signature& signature) {
  const OperandSpec& rows = signature.inputs[0];
  const std::vector<int64_t>& given = signature.attributes;
  return {sort_order(rows.dtype, given[0] != 0), rows.sizes()[0], rows.sizes()[1], given[1], given[2], given[3]};
}

std::unique_ptr<Executable> prepare(const Signature& signature, const char* function,
                                    const std::string& more_arguments = "", int64_t blocks = 0) {
  constexpr std::array kBits = {"unsigned char", "unsigned short", "unsigned", "unsigned long long"};
  const char* bits = kBits[std::countr_zero(static_cast<unsigned>(itemsize(signature.inputs[0].dtype)))];
  const SortShape shape = shape_of(signature);
  return prepare_kernel(signature,
                        {embedded::kSort, concat(function, '<', bits, more_arguments, '>'), "SortShape",
                         blocks > 0 ? blocks : shape.rows * shape.tiles},
                        shape);
}

DType position_type(int64_t length) { return std::in_range<int32_t>(length) ? kInt32 : kInt64; }

constexpr PerDevice kSortShort("sort", nullptr, [](const Signature& signature) {
  const SortShape shape = shape_of(signature);
  if (shape.length <= kLongestCounted)
    return prepare(signature, "sort_by_counting", "", ceil_div(shape.rows * shape.length, kThreads));
  return prepare(signature, "sort_in_block", concat(", ", std::bit_ceil<uint64_t>(ceil_div(shape.length, kThreads))));
});
constexpr PerDevice kCountDigits("count_digits", nullptr,
                                 [](const Signature& signature) { return prepare(signature, "count_digits"); });
constexpr PerDevice kDistribute("distribute_by_digit", nullptr, [](const Signature& signature) {
  return prepare(signature, "distribute_by_digit",
                 concat(", ", type_name(static_cast<DType>(signature.attributes[4]))));
});
constexpr PerDevice kSelect("select_first", nullptr,
                            [](const Signature& signature) { return prepare(signature, "select_first"); });
constexpr PerDevice kOrderTies("order_ties", nullptr, [](const Signature& signature) {
  return prepare(signature, "order_ties", "", ceil_div(shape_of(signature).length, kThreads));
});

SortedRows allocate_rows(const Tensor& like, int64_t length, DType positions) {
  const Shape sizes = like.sizes().with(1, length);
  return {allocate("sort", sizes, like.dtype(), like.device()), allocate("sort", sizes, positions, like.device())};
}

SortedRows radix_pass(const SortedRows& in, bool descending, int64_t shift, DType positions) {
  const int64_t length = in.values.size(1), tiles = ceil_div(length, kTileLength);
  const std::array<int64_t, 5> attributes = {descending, tiles, shift, 0, static_cast<int64_t>(positions)};
  const Tensor counts = allocate("sort", {in.values.size(0), kDigits * tiles}, kInt32, in.values.device());
  submit({kCountDigits, {in.values}, {counts}, attributes});
  const Tensor running_counts = running_sum(counts, 1, kInt64);
  SortedRows out =
      allocate_rows(in.values, length, shift + 8 == 8 * int64_t{itemsize(in.values.dtype())} ? kInt64 : positions);
  submit({kDistribute, {in.values, in.positions, running_counts}, {out.values, out.positions}, attributes});
  return out;
}

}  // namespace

SortedRows sort_rows(const Tensor& rows, int64_t kept, bool descending) {
  SortedRows current{rows};
  // Selecting from each tile shortens the rows until sorting them is cheap.
  const int64_t selection_tile = std::max(2 * kTileLength, 8 * kept);
  while (current.values.size(1) > std::max(kLongestCounted, 4 * kept) && selection_tile < 1 << 29) {
    const int64_t tiles = std::max<int64_t>(current.values.size(1) / selection_tile, 1);
    SortedRows fewer = allocate_rows(rows, tiles * kept, kInt64);
    submit(
        {kSelect, {current.values, current.positions}, {fewer.values, fewer.positions}, {descending, tiles, 0, kept}});
    current = std::move(fewer);
  }
  if (const int64_t length = current.values.size(1); length <= kTileLength) {
    SortedRows sorted = allocate_rows(rows, length, kInt64);
    submit({kSortShort, {current.values, current.positions}, {sorted.values, sorted.positions}, {descending, 1, 0, 0}});
    current = std::move(sorted);
  } else {
    for (int shift = 0; shift < 8 * itemsize(rows.dtype()); shift += 8) {
      current = radix_pass(current, descending, shift, position_type(rows.size(1)));
    }
  }
  const Layout first{rows.sizes().with(1, kept), current.values.strides()};
  return {alias(current.values, first), alias(current.positions, first)};
}

// Random keys seldom share their high half, so half of the passes do nearly all of the work.
Tensor argsort_random(const Tensor& row) {
  if (row.numel() <= kTileLength) return sort_rows(row, row.numel(), false).positions;
  constexpr int kLowBits = 32;
  SortedRows current{row};
  for (int shift = kLowBits; shift < 64; shift += 8)
    current = radix_pass(current, false, shift, position_type(row.numel()));
  Tensor positions = allocate("sort", row.sizes(), kInt64, row.device());
  submit({kOrderTies, {current.values, current.positions}, {positions}, {0, 1, kLowBits, 0}});
  return positions;
}

}  // namespace weft::kernels::cuda
