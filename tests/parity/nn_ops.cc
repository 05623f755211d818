#include "weft/tests/parity/ops.h"

namespace weft::testing {
namespace {

using namespace nn;

Pair pair(const Arguments& a, const std::string& name) { return {a.shape(name)[0], a.shape(name).back()}; }

std::optional<Pair> stride(const Arguments& a) {
  return a.shape("stride").empty() ? std::nullopt : std::optional(pair(a, "stride"));
}

ConvOptions conv_options(const Arguments& a) {
  const std::string rule = a.text("padding");
  return {pair(a, "stride"), rule == "same" ? kSame : Padding(rule == "valid" ? 0 : pair(a, "padding")),
          pair(a, "dilation"), a.integer("groups")};
}

Reduce reduction(const Arguments& a) {
  using enum Reduce;
  return std::map<std::string, Reduce>{{"none", kNone}, {"mean", kMean}, {"sum", kSum}, {"batchmean", kBatchMean}}.at(
      a.text("reduction"));
}

PadMode pad_mode(const Arguments& a) {
  using enum PadMode;
  return std::map<std::string, PadMode>{
      {"constant", kConstant}, {"reflect", kReflect}, {"replicate", kReplicate}, {"circular", kCircular}}
      .at(a.text("mode"));
}

// A null keeps that side's size.
Pair pooled_size(const Arguments& a) {
  const Json& given = a.json("output_size");
  const auto side = [&](int which) {
    const Json& size = given.is_array() ? given.at(which) : given;
    return size.is_null() ? a.input().size(which - 2) : size.get<int64_t>();
  };
  return {side(0), side(1)};
}

Tensors max_pool(const Arguments& a) {
  const MaxPoolOptions options{stride(a), pair(a, "padding"), pair(a, "dilation"), a.flag("ceil_mode")};
  return a.flag("return_indices") ? listed(max_pool2d_with_indices(a.input(), pair(a, "kernel_size"), options))
                                  : listed(max_pool2d(a.input(), pair(a, "kernel_size"), options));
}

}  // namespace

OpTable nn_ops() {
  // clang-format off
  return {
      CALL(relu), CALL(silu), CALL(leaky_relu, a.real("negative_slope")), CALL(elu, a.real("alpha")),
      CALL(gelu, a.text("approximate") == "tanh" ? GeluForm::kTanh : GeluForm::kExact),
      CALL(softplus, a.real("beta"), a.real("threshold")),
      CALL(linear, a.tensor("weight"), a.tensor("bias")),
      CALL(conv1d, a.tensor("weight"), a.tensor("bias"), conv_options(a)),
      CALL(conv2d, a.tensor("weight"), a.tensor("bias"), conv_options(a)),
      CALL(conv_transpose2d, a.tensor("weight"), a.tensor("bias"),
           {pair(a, "stride"), pair(a, "padding"), pair(a, "output_padding"), a.integer("groups"), pair(a, "dilation")}),
      OP("max_pool2d", max_pool(a)),
      CALL(avg_pool2d, pair(a, "kernel_size"), {stride(a), pair(a, "padding"), a.flag("ceil_mode"), a.flag("count_include_pad")}),
      CALL(adaptive_avg_pool2d, pooled_size(a)),
      CALL(batch_norm, a.tensor("running_mean"), a.tensor("running_var"), a.tensor("weight"), a.tensor("bias"),
           {a.flag("training"), a.real("momentum"), a.real("eps")}),
      CALL(layer_norm, a.shape("normalized_shape"), a.tensor("weight"), a.tensor("bias"), a.real("eps")),
      CALL(rms_norm, a.shape("normalized_shape"), a.tensor("weight"), a.has("eps") ? std::optional(a.real("eps")) : std::nullopt),
      CALL(group_norm, a.integer("num_groups"), a.tensor("weight"), a.tensor("bias"), a.real("eps")),
      OP("embedding", embedding(a.tensor("indices"), a.input(), a.optional_integer("padding_idx"))),
      CALL(pad, a.shape("pad"), pad_mode(a), a.has("value") ? a.scalar("value") : 0),
      CALL(scaled_dot_product_attention, a.tensor("key"), a.tensor("value"), {a.tensor("attn_mask"), a.real("dropout_p"), a.flag("is_causal")}),
      CALL(cross_entropy, a.tensor("target"), {a.integer("ignore_index"), reduction(a), a.tensor("weight"), a.real("label_smoothing")}),
      CALL(nll_loss, a.tensor("target"), {a.integer("ignore_index"), reduction(a), a.tensor("weight")}),
      CALL(mse_loss, a.tensor("target"), reduction(a)),
      CALL(l1_loss, a.tensor("target"), reduction(a)),
      CALL(smooth_l1_loss, a.tensor("target"), reduction(a), a.real("beta")),
      CALL(huber_loss, a.tensor("target"), reduction(a), a.real("delta")),
      CALL(kl_div, a.tensor("target"), reduction(a), a.flag("log_target")),
      CALL(binary_cross_entropy_with_logits, a.tensor("target"), {reduction(a), a.tensor("weight"), a.tensor("pos_weight")}),
  };
  // clang-format on
}

}  // namespace weft::testing
