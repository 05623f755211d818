#include "weft/kernels/cpu/onednn.h"
#include "weft/nn/conv_problem.h"

namespace weft::nn::cpu {
namespace {

using kernels::cpu::OnednnExecutable;

ByRole<dnnl::memory::desc> given_layouts(const ConvProblem& problem) {
  ByRole<dnnl::memory::desc> layouts;
  for (size_t role = 0; role < layouts.size(); ++role) {
    Shape sizes = problem.operands[role].sizes(), strides = channels_last_strides(sizes);
    if (role == kFilter && problem.options.groups > 1) {
      sizes[0] /= problem.options.groups;
      strides.insert(0, sizes[0] * strides[0]);
      sizes.insert(0, problem.options.groups);
    }
    layouts[role] = kernels::cpu::describe(problem.dtype, sizes, strides);
  }
  return layouts;
}

std::unique_ptr<Executable> prepare(const ConvProblem& problem) {
  const ByRole<dnnl::memory::desc> given = given_layouts(problem);
  const dnnl::memory::desc &image = given[kImage], &response = given[kResponse];
  const dnnl::memory::desc filter = kernels::cpu::in_any_layout(given[kFilter]);
  const ConvOptions& o = problem.options;
  const dnnl::memory::dims stride{o.stride.h, o.stride.w}, gaps{o.dilation.h - 1, o.dilation.w - 1},
      padding{o.padding.h, o.padding.w};
  const dnnl::engine& engine = kernels::cpu::onednn_engine();
  const dnnl::primitive_attr attributes = kernels::cpu::shared_attributes();
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;

  const auto argument = [&](int name, ConvRole role) {
    return OnednnExecutable::Argument{name, problem.positions[role], given[role]};
  };
  const auto executable = [](const dnnl::primitive_desc& description,
                             const std::vector<OnednnExecutable::Argument>& arguments) {
    return std::make_unique<OnednnExecutable>(description, arguments);
  };
  const dnnl::convolution_forward::primitive_desc forward(engine, dnnl::prop_kind::forward_training, kDirect, image,
                                                          filter, response, stride, gaps, padding, padding, attributes);
  if (problem.unknown == kResponse) {
    return executable(forward, {argument(DNNL_ARG_SRC, kImage), argument(DNNL_ARG_WEIGHTS, kFilter),
                                argument(DNNL_ARG_DST, kResponse)});
  }
  if (problem.unknown == kImage) {
    return executable(dnnl::convolution_backward_data::primitive_desc(engine, kDirect, image, filter, response, stride,
                                                                      gaps, padding, padding, forward, attributes),
                      {argument(DNNL_ARG_WEIGHTS, kFilter), argument(DNNL_ARG_DIFF_DST, kResponse),
                       argument(DNNL_ARG_DIFF_SRC, kImage)});
  }
  return executable(dnnl::convolution_backward_weights::primitive_desc(engine, kDirect, image, filter, response, stride,
                                                                       gaps, padding, padding, forward, attributes),
                    {argument(DNNL_ARG_SRC, kImage), argument(DNNL_ARG_DIFF_DST, kResponse),
                     argument(DNNL_ARG_DIFF_WEIGHTS, kFilter)});
}

}  // namespace

std::unique_ptr<Executable> prepare_onednn_conv(const Signature& signature) {
  return kernels::cpu::with_onednn("conv2d", [&] { return prepare(ConvProblem(signature)); });
}

}  // namespace weft::nn::cpu
