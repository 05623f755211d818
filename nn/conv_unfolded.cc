#include "weft/autograd/modes.h"
#include "weft/core/tensor_factory.h"
#include "weft/nn/conv_problem.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"

namespace weft::nn {

void conv_by_unfolding(ConvRole unknown, const ByRole<Tensor>& tensors, const ConvOptions& options) {
  const NoGrad no_grad;
  const Tensor image = tensors[kImage].detach(), filter = tensors[kFilter].detach(),
               response = tensors[kResponse].detach();
  const auto& [stride, padding, dilation, groups] = options;

  const Tensor padded =
      zeros({image.size(0), image.size(2) + 2 * padding.h, image.size(3) + 2 * padding.w, image.size(1)},
            image.options())
          .permute({0, 3, 1, 2});
  const Tensor interior = padded.narrow(2, padding.h, image.size(2)).narrow(3, padding.w, image.size(3));
  // Rows are (n, y, x) of the response, and columns are (y, x, channel) of the filter, so that copies move long runs.
  const Shape& s = padded.strides();
  const Tensor windows = alias(
      padded,
      {{groups, image.size(0), response.size(2), response.size(3), filter.size(2), filter.size(3), filter.size(1)},
       {s[1] * filter.size(1), s[0], s[2] * stride.h, s[3] * stride.w, s[2] * dilation.h, s[3] * dilation.w, s[1]}});
  const Tensor filters = filter.permute({0, 2, 3, 1}).unflatten(0, {groups, -1}),
               responses = response.unflatten(1, {groups, -1}).permute({1, 0, 3, 4, 2});

  if (unknown == kImage) {
    const Tensor parts = matmul(responses.flatten(1, 3), filters.flatten(2)).view(windows.sizes());
    // Windows overlap, so they are added one filter position at a time.
    for (int64_t y = 0; y < filter.size(2); ++y) {
      for (int64_t x = 0; x < filter.size(3); ++x)
        windows.select(5, x).select(4, y).add_(parts.select(5, x).select(4, y));
    }
    image.copy_(interior);
    return;
  }
  interior.copy_(image);
  const Tensor unfolded = windows.contiguous().flatten(4).flatten(1, 3);
  if (unknown == kResponse) {
    responses.copy_(matmul(unfolded, filters.flatten(2).mT()).view(responses.sizes()));
  } else {
    filters.copy_(matmul(responses.flatten(1, 3).mT(), unfolded).view(filters.sizes()));
  }
}

}  // namespace weft::nn
