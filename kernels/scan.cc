#include "weft/kernels/scan.h"

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"
#include "weft/kernels/cpu/loops.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/kernels/cuda/hand_written.h"
#include "weft/kernels/cuda/kernel.h"
#include "weft/kernels/scan_shape.h"
#include "weft/kernels/scan_source.h"
#include "weft/kernels/schedule.h"

namespace weft::kernels {
namespace {

constexpr int64_t kWarp = 32, kThreads = kWarp * kScanWarps;

bool scans_by_warp(const Shape& sizes) { return sizes[2] == 1 && sizes[1] >= kWarp; }

ScanShape shape_of(const Shape& sizes, int64_t chunk_length) {
  const int64_t chunks = ceil_div(sizes[1], chunk_length), unit = chunks > 1 && scans_by_warp(sizes) ? kScanWarps : 1;
  return {sizes[0], sizes[1], sizes[2], chunk_length, ceil_div(chunks, unit) * unit};
}

template <class T, class Wide>
std::unique_ptr<Executable> scan_on_cpu(const ScanShape& s) {
  return executable_from([s](const Launch& launch) {
    constexpr int64_t kWidth = 256;
    const int64_t strips = ceil_div(s.inner, kWidth);
    cpu::parallel_for(
        s.outer * strips, s.length * std::min<int64_t>(s.inner, kWidth), [&](int64_t first, int64_t last) {
          for (int64_t task = first; task < last; ++task) {
            const int64_t column = task % strips * kWidth, width = std::min<int64_t>(kWidth, s.inner - column);
            const int64_t start = task / strips * s.length * s.inner + column;
            const T* in = launch.operand<T>(0) + start;
            T* out = launch.operand<T>(2) + start;
            if (s.inner == 1) {
              Wide sum{};
              for (int64_t i = 0; i < s.length; ++i) out[i] = math::cast<T>(sum = sum + math::cast<Wide>(in[i]));
              continue;
            }
            std::array<Wide, kWidth> sums{};
            for (int64_t i = 0; i < s.length; ++i, in += s.inner, out += s.inner) {
              for (int64_t j = 0; j < width; ++j) out[j] = math::cast<T>(sums[j] = sums[j] + math::cast<Wide>(in[j]));
            }
          }
        });
  });
}

// Inputs: the values and the carries. Outputs: the running sums or the chunks' totals. Attributes: the chunk length
// and the dtype of the sums.
constexpr PerDevice kScan(
    "cumsum",
    [](const Signature& signature) {
      const ScanShape shape = shape_of(signature.inputs[0].sizes(), signature.attributes[0]);
      switch (signature.inputs[0].dtype) {
        case kInt32: return scan_on_cpu<uint32_t, uint32_t>(shape);
        case kInt64: return scan_on_cpu<uint64_t, uint64_t>(shape);
        case kFloat32: return scan_on_cpu<float, double>(shape);
        case kFloat64: return scan_on_cpu<double, double>(shape);
        case kComplex64: return scan_on_cpu<math::Complex<float>, math::Complex<double>>(shape);
        default: return scan_on_cpu<math::Complex<double>, math::Complex<double>>(shape);
      }
    },
    [](const Signature& signature) {
      const ScanShape shape = shape_of(signature.inputs[0].sizes(), signature.attributes[0]);
      const bool by_warp = scans_by_warp(signature.inputs[0].sizes());
      const std::string_view sum = cuda::type_name(static_cast<DType>(signature.attributes[1]));
      const int64_t threads = shape.outer * shape.chunks * (by_warp ? kWarp : shape.inner);
      return cuda::prepare_kernel(signature,
                                  {embedded::kScan, concat(by_warp ? "scan_rows<" : "scan_columns<", sum, '>'),
                                   "ScanShape", ceil_div(threads, kThreads), kThreads},
                                  shape);
    });

// Short enough to give a GPU work for all its threads, and to keep rounding errors small.
int64_t gpu_chunk_length(const Shape& sizes) {
  constexpr int64_t kMostSteps = 4096;
  const bool by_warp = scans_by_warp(sizes);
  const int64_t width = by_warp ? kWarp : 1, wanted_threads = by_warp ? 1 << 17 : 1 << 16;
  const int64_t least_steps = by_warp ? 16 : 64, unsplit_steps = by_warp ? 128 : 256;
  const int64_t chunks = ceil_div(wanted_threads, sizes[0] * sizes[2] * width);
  const int64_t steps = std::clamp(ceil_div(sizes[1], chunks * width), least_steps, kMostSteps);
  return sizes[1] <= unsplit_steps * width ? sizes[1] : steps * width;
}

}  // namespace

Tensor running_sum(const Tensor& x, int dim, DType dtype) {
  const DType wide = compute_type(dtype);
  const bool is_cpu = x.device().is_cpu();
  Tensor out = allocate("cumsum", x.sizes(), is_cpu ? wide : dtype, x.device());
  if (x.numel() > 0) {
    const Shape sizes{x.sizes().slice(0, dim).product(), x.sizes()[dim], x.sizes().slice(dim + 1, x.dim()).product()};
    const Tensor dense = arranged(x, is_cpu ? wide : x.dtype(), out.strides()), none;
    const Tensor values = alias(dense, {sizes, contiguous_strides(sizes), dense.layout().offset});
    const int64_t chunk_length = is_cpu ? sizes[1] : gpu_chunk_length(sizes);
    const std::array attributes = {chunk_length, static_cast<int64_t>(wide)};
    Tensor carries;
    if (chunk_length < sizes[1]) {
      const Tensor totals = allocate("cumsum", sizes.with(1, shape_of(sizes, chunk_length).chunks), wide, x.device());
      submit({kScan, {values, none}, {none, totals}, attributes});
      carries = scans_by_warp(sizes) ? totals : running_sum(totals, 1, wide);
    }
    submit({kScan, {values, carries}, {out, none}, attributes});
  }
  return arranged(out, dtype, out.strides());
}

}  // namespace weft::kernels
