#include "weft/examples/gpt2/model.h"

#include <cmath>

namespace weft::examples {
namespace {

constexpr double kDeviation = 0.02;

nn::Linear projection(int64_t in, int64_t out, double deviation = kDeviation) {
  nn::Linear layer(in, out);
  nn::init::normal_(layer.weight, 0, deviation);
  nn::init::zeros_(layer.bias);
  return layer;
}

// What is added to the residual stream starts smaller, so that the stream's variance does not grow with depth.
double residual_deviation(const Gpt2Config& config) { return kDeviation / std::sqrt(2 * config.layers); }

// The published files hold each projection's weight as (inputs, outputs).
bool is_stored_transposed(const std::string& name) { return name.contains(".c_") && name.ends_with(".weight"); }

// They may also hold a prefix, causal masks, and a second name for the token table.
std::string own_name(const std::string& key) {
  if (key.ends_with(".attn.bias") || key.ends_with(".attn.masked_bias")) return "";
  return key.starts_with("transformer.") ? key.substr(key.find('.') + 1) : key;
}

}  // namespace

Gpt2::Block::Block(const Gpt2Config& config)
    : heads_(config.heads),
      norm1_(config.width),
      norm2_(config.width),
      qkv_(projection(config.width, 3 * config.width)),
      merge_(projection(config.width, config.width, residual_deviation(config))),
      up_(projection(config.width, 4 * config.width)),
      down_(projection(4 * config.width, config.width, residual_deviation(config))) {}

Tensor Gpt2::Block::operator()(const Tensor& x, Past* past) {
  const Tensor y = x + attend(norm1_(x), past);
  return y + down_(nn::gelu(up_(norm2_(y)), nn::GeluForm::kTanh));
}

Tensor Gpt2::Block::attend(const Tensor& x, Past* past) {
  std::vector<Tensor> parts = chunk(qkv_(x), 3, -1);
  for (Tensor& part : parts) part = part.unflatten(-1, {heads_, -1}).transpose(1, 2);
  nn::AttentionOptions options{.is_causal = true};
  if (past != nullptr && past->keys.defined()) {
    parts[1] = cat({past->keys, parts[1]}, 2);
    parts[2] = cat({past->values, parts[2]}, 2);
    // Each new token sees all the earlier ones too.
    options = {};
    if (x.size(1) > 1)
      options.mask = tril(ones({x.size(1), parts[1].size(2)}, {kBool, x.device()}), past->keys.size(2));
  }
  if (past != nullptr) *past = {parts[1], parts[2]};
  return merge_(nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], options).transpose(1, 2).flatten(2));
}

void Gpt2::Block::list(nn::Members& members) {
  members.module("ln_1", norm1_);
  members.module("attn.c_attn", qkv_);
  members.module("attn.c_proj", merge_);
  members.module("ln_2", norm2_);
  members.module("mlp.c_fc", up_);
  members.module("mlp.c_proj", down_);
}

Gpt2::Gpt2(const Gpt2Config& config)
    : config_(config),
      tokens_(config.vocabulary, config.width),
      positions_(config.context, config.width),
      norm_(config.width) {
  nn::init::normal_(tokens_.weight, 0, kDeviation);
  nn::init::normal_(positions_.weight, 0, kDeviation);
  while (std::ssize(blocks_) < config.layers) blocks_.emplace_back(config);
}

Gpt2 Gpt2::from_weights(const StateDict& weights) {
  Gpt2Config config{0, 0, 0, 0};
  for (const auto& [key, tensor] : weights) {
    if (own_name(key) == "wte.weight")
      std::tie(config.vocabulary, config.width) = std::pair(tensor.size(0), tensor.size(1));
    if (own_name(key) == "wpe.weight") config.context = tensor.size(0);
    if (key.ends_with(".ln_1.weight")) ++config.layers;
  }
  if (config.width == 0) fail("Gpt2", "the weights lack wte.weight, so they are a checkpoint or another model's");
  config.heads = std::max<int64_t>(config.width / 64, 1);
  Gpt2 model(config);
  model.load_state_dict(weights, {.rename = own_name, .transpose = is_stored_transposed});
  return model;
}

StateDict Gpt2::published_weights() {
  StateDict weights = state_dict();
  weights.erase("lm_head.weight");
  for (auto& [name, tensor] : weights) tensor = is_stored_transposed(name) ? tensor.t() : tensor;
  return weights;
}

Tensor Gpt2::features(const Tensor& tokens, std::vector<Past>* past) {
  if (past != nullptr) past->resize(blocks_.size());
  const int64_t start = past != nullptr && past->at(0).keys.defined() ? past->at(0).keys.size(2) : 0;
  if (tokens.dim() != 2 || start + tokens.size(1) > config_.context)
    fail("Gpt2", "tokens of shape ", tokens.sizes(), " after ", start, " others do not fit a context of ",
         config_.context);
  Tensor x = tokens_(tokens) + positions_.weight.narrow(0, start, tokens.size(1));
  for (size_t i = 0; i < blocks_.size(); ++i) x = blocks_[i](x, past != nullptr ? &(*past)[i] : nullptr);
  return norm_(x);
}

Tensor Gpt2::forward(const Tensor& tokens) { return linear(features(tokens, nullptr), tokens_.weight); }

Tensor Gpt2::next_logits(const Tensor& tokens, std::vector<Past>& past) {
  return linear(features(tokens, &past).select(1, -1), tokens_.weight);
}

void Gpt2::list(nn::Members& members) {
  members.module("wte", tokens_);
  members.module("wpe", positions_);
  members.modules("h", blocks_);
  members.module("ln_f", norm_);
  members.parameter("lm_head.weight", tokens_.weight);
}

}  // namespace weft::examples
