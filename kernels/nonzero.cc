#include "weft/kernels/nonzero.h"

#include <algorithm>
#include <array>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/mask_shape.h"
#include "weft/kernels/nonzero_source.h"
#include "weft/kernels/scan.h"
#include "weft/kernels/schedule.h"

namespace weft::kernels {
namespace {

static_assert(MaskShape::kMostDims == kMaxRank);

MaskShape shape_of(const Signature& signature) {
  const Shape& sizes = signature.inputs[0].sizes();
  MaskShape shape{sizes.product(), sizes.size(), {}};
  std::ranges::copy(sizes, shape.sizes);
  return shape;
}

// Calls visit(shape, launch, chunk, its elements).
template <class Visit>
std::unique_ptr<Executable> each_chunk_on_cpu(const Signature& signature, Visit visit) {
  return executable_from([s = shape_of(signature), visit](const Launch& launch) {
    cpu::parallel_for(ceil_div(s.length, kMaskChunk), kMaskChunk, [&](int64_t first, int64_t last) {
      for (int64_t chunk = first; chunk < last; ++chunk) {
        const int64_t start = chunk * kMaskChunk;
        visit(s, launch, chunk,
              std::span(launch.operand<const uint8_t>(0) + start, std::min<int64_t>(kMaskChunk, s.length - start)));
      }
    });
  });
}

std::unique_ptr<Executable> each_chunk_on_gpu(const Signature& signature, const char* function) {
  constexpr int64_t kChunksPerBlock = 8;
  const MaskShape shape = shape_of(signature);
  return cuda::prepare_kernel(
      signature, {embedded::kNonzero, function, "MaskShape", ceil_div(shape.length, kChunksPerBlock * kMaskChunk)},
      shape);
}

void count_chunk(const MaskShape& /*shape*/, const Launch& launch, int64_t chunk, std::span<const uint8_t> elements) {
  launch.operand<int64_t>(1)[chunk] = std::ssize(elements) - std::ranges::count(elements, 0);
}

void list_chunk(const MaskShape& s, const Launch& launch, int64_t chunk, std::span<const uint8_t> elements) {
  // Every place is written, because a branch on a random mask would mispredict.
  std::array<uint16_t, kMaskChunk> places;
  size_t count = 0;
  for (size_t place = 0; place < elements.size(); ++place) {
    places[count] = place;
    count += elements[place] != 0 ? 1 : 0;
  }
  const int64_t last = s.rank - 1;
  int64_t* out = launch.operand<int64_t>(2) + (chunk == 0 ? 0 : launch.operand<int64_t>(1)[chunk - 1]) * s.rank;
  // Only the first element found in each line of the mask needs divisions.
  std::array<int64_t, kMaxRank> coordinates{};
  for (int64_t line = -s.sizes[last]; const int64_t place : std::span(places).first(count)) {
    const int64_t position = chunk * kMaskChunk + place;
    if (position - line >= s.sizes[last]) {
      s.locate(position, coordinates.data());
      line = position - coordinates[last];
    }
    for (int64_t dim = 0; dim <= last; ++dim) *out++ = dim < last ? coordinates[dim] : position - line;
  }
}

constexpr PerDevice kCount(
    "nonzero", [](const Signature& signature) { return each_chunk_on_cpu(signature, count_chunk); },
    [](const Signature& signature) { return each_chunk_on_gpu(signature, "count_true"); });

constexpr PerDevice kList(
    "nonzero", [](const Signature& signature) { return each_chunk_on_cpu(signature, list_chunk); },
    [](const Signature& signature) { return each_chunk_on_gpu(signature, "list_true"); });

}  // namespace

Tensor true_coordinates(const Tensor& mask) {
  if (mask.numel() == 0) return allocate("nonzero", {0, mask.dim()}, kInt64, mask.device());
  const Tensor counts = allocate("nonzero", {ceil_div(mask.numel(), kMaskChunk)}, kInt64, mask.device());
  submit({kCount, {mask}, {counts}});
  const Tensor ends = counts.numel() == 1 ? counts : running_sum(counts, 0, kInt64);
  const auto total = alias(ends, {{}, {}, ends.numel() - 1}).item<int64_t>();
  Tensor out = allocate("nonzero", {total, mask.dim()}, kInt64, mask.device());
  if (out.numel() > 0) submit({kList, {mask, ends}, {out}});
  return out;
}

}  // namespace weft::kernels
