#include "weft/benchmarks/other_models.h"

#include <array>

namespace weft::benchmarks {
namespace {

// From (N, length, heads * width) to (N, heads, length, width), and back.
Tensor split_heads(const Tensor& x, int64_t width) { return x.unflatten(-1, {-1, width}).transpose(1, 2); }
Tensor join_heads(const Tensor& x) { return x.transpose(1, 2).flatten(2); }

constexpr int64_t kVitWidth = 384, kVitHeadWidth = 64, kVitTokens = 14 * 14 + 1;

struct VitEmbedding : nn::Layer {
  Tensor class_token = zeros({1, 1, kVitWidth}, {.requires_grad = true});
  Tensor positions = nn::init::normal_(empty({kVitTokens, kVitWidth}, {.requires_grad = true}), 0, 0.02);
  nn::Conv2d patches{3, kVitWidth, 16, {.stride = 16}};

  Tensor forward(const Tensor& x) override {
    return cat({class_token.expand({x.size(0), 1, kVitWidth}), patches(x).flatten(2).transpose(1, 2)}, 1) + positions;
  }
  void list(nn::Members& members) override {
    members.parameter("class_token", class_token);
    members.parameter("positions", positions);
    members.module("patches", patches);
  }
};

struct VitBlock : nn::Layer {
  nn::LayerNorm norm{kVitWidth};
  nn::Linear qkv{kVitWidth, 3 * kVitWidth}, merge{kVitWidth, kVitWidth};
  nn::Sequential mlp{nn::LayerNorm(kVitWidth), nn::Linear(kVitWidth, 4 * kVitWidth), nn::GELU(),
                     nn::Linear(4 * kVitWidth, kVitWidth)};

  Tensor forward(const Tensor& x) override {
    std::vector<Tensor> parts = chunk(qkv(norm(x)), 3, -1);
    for (Tensor& part : parts) part = split_heads(part, kVitHeadWidth);
    const Tensor y = x + merge(join_heads(nn::scaled_dot_product_attention(parts[0], parts[1], parts[2])));
    return y + mlp(y);
  }
  void list(nn::Members& members) override {
    members.module("norm", norm);
    members.module("qkv", qkv);
    members.module("merge", merge);
    members.module("mlp", mlp);
  }
};

nn::Sequential conv_bn(int64_t in, int64_t out, int64_t size, int64_t stride = 1, int64_t groups = 1) {
  return nn::Sequential{
      nn::Conv2d(in, out, size, {.stride = stride, .padding = size / 2, .groups = groups, .bias = false}),
      nn::BatchNorm2d(out)};
}

nn::Lambda relu6() {
  return nn::Lambda([](const Tensor& x) { return clamp(x, 0, 6); });
}

struct Residual : nn::Layer {
  nn::Sequential body;

  explicit Residual(nn::Sequential body) : body(std::move(body)) {}
  Tensor forward(const Tensor& x) override { return x + body(x); }
  void list(nn::Members& members) override { members.module("body", body); }
};

struct LlamaSizes {
  int64_t width, head_width, key_heads, hidden_width, blocks, vocabulary;
};

constexpr int64_t kLlamaContext = 2048;

nn::RMSNorm llama_norm(int64_t width) { return nn::RMSNorm(width, {.eps = 1e-5}); }
nn::Linear unbiased(int64_t in, int64_t out) { return {in, out, {.bias = false}}; }

// Turns each pair of a head's channels by an angle that grows with the position.
struct Rotary : nn::Layer {
  Tensor cosines, sines;

  explicit Rotary(int64_t width) {
    const Tensor frequencies = pow(10'000.0, arange(0.0, width, 2) / -width);
    const Tensor angles = outer(arange(0.0, kLlamaContext), frequencies);
    cosines = cos(angles);
    sines = sin(angles);
  }
  Tensor forward(const Tensor& x) override {
    const std::vector<Tensor> halves = chunk(x, 2, -1);
    const Tensor c = cosines.narrow(0, 0, x.size(2)), s = sines.narrow(0, 0, x.size(2));
    return cat({halves[0] * c - halves[1] * s, halves[1] * c + halves[0] * s}, -1).to(x.dtype());
  }
  void list(nn::Members& members) override {
    members.buffer("cosines", cosines);
    members.buffer("sines", sines);
  }
};

struct LlamaBlock : nn::Layer {
  LlamaSizes s;
  nn::RMSNorm norm1 = llama_norm(s.width), norm2 = llama_norm(s.width);
  nn::Linear query = unbiased(s.width, s.width), merge = unbiased(s.width, s.width);
  nn::Linear key = unbiased(s.width, s.key_heads* s.head_width), value = unbiased(s.width, s.key_heads* s.head_width);
  nn::Linear gate = unbiased(s.width, s.hidden_width), up = unbiased(s.width, s.hidden_width);
  nn::Linear down = unbiased(s.hidden_width, s.width);
  Rotary rotary{s.head_width};

  explicit LlamaBlock(const LlamaSizes& sizes) : s(sizes) {}
  Tensor attend(const Tensor& x) {
    const Tensor q = rotary(split_heads(query(x), s.head_width)), k = rotary(split_heads(key(x), s.head_width));
    const Tensor v = split_heads(value(x), s.head_width);
    return merge(join_heads(nn::scaled_dot_product_attention(q, k, v, {.is_causal = true})));
  }
  Tensor forward(const Tensor& x) override {
    const Tensor y = x + attend(norm1(x)), normed = norm2(y);
    return y + down(nn::silu(gate(normed)) * up(normed));
  }
  void list(nn::Members& members) override {
    members.module("norm1", norm1);
    members.module("norm2", norm2);
    members.module("query", query);
    members.module("merge", merge);
    members.module("key", key);
    members.module("value", value);
    members.module("gate", gate);
    members.module("up", up);
    members.module("down", down);
    members.module("rotary", rotary);
  }
};

nn::Sequential llama_of(const LlamaSizes& sizes) {
  nn::Sequential model{nn::Embedding(sizes.vocabulary, sizes.width)};
  for (int64_t block = 0; block < sizes.blocks; ++block) model.append(LlamaBlock(sizes));
  model.append(llama_norm(sizes.width));
  model.append(unbiased(sizes.width, sizes.vocabulary));
  return model;
}

}  // namespace

nn::Sequential other_mlp() {
  return nn::Sequential(nn::Linear(300, 1000), nn::LayerNorm(1000), nn::GELU(), nn::Dropout(0.1), nn::Linear(1000, 200),
                        nn::Tanh(), nn::Linear(200, 37));
}

nn::Sequential other_cnn() {
  return nn::Sequential(nn::Conv2d(3, 24, 5, {.padding = 2}), nn::GELU(), nn::AvgPool2d(2),
                        nn::Conv2d(24, 96, 3, {.stride = 2, .bias = false}), nn::BatchNorm2d(96), nn::Sigmoid(),
                        nn::Dropout(0.2), nn::Flatten(), nn::Linear(7776, 20));
}

nn::Sequential vit() {
  nn::Sequential blocks;
  while (blocks.size() < 12) blocks.append(VitBlock());
  const nn::Lambda class_token([](const Tensor& x) { return x.select(1, 0); });
  return nn::Sequential(VitEmbedding(), blocks, class_token, nn::LayerNorm(kVitWidth), nn::Linear(kVitWidth, 1000));
}

nn::Sequential mobilenet() {
  constexpr std::array kWidths = {32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024};
  nn::Sequential blocks;
  for (size_t i = 1; i < kWidths.size(); ++i) {
    const int64_t in = kWidths[i - 1], out = kWidths[i], stride = i > 1 && out > in ? 2 : 1;
    blocks.append(nn::Sequential{conv_bn(in, in, 3, stride, in), nn::ReLU(), conv_bn(in, out, 1), nn::ReLU()});
  }
  return nn::Sequential(conv_bn(3, kWidths.front(), 3, 2), nn::ReLU(), blocks, nn::AdaptiveAvgPool2d(1), nn::Flatten(),
                        nn::Linear(kWidths.back(), 1000));
}

nn::Sequential mobilenet_v2() {
  // The width, the count of blocks and the first one's stride.
  constexpr std::array<std::array<int64_t, 3>, 6> kStages = {
      {{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}};
  nn::Sequential blocks{conv_bn(3, 32, 3, 2), relu6(), conv_bn(32, 32, 3, 1, 32), relu6(), conv_bn(32, 16, 1)};
  int64_t in = 16;
  for (const auto& [out, count, stride] : kStages) {
    for (int64_t block = 0; block < count; ++block, in = out) {
      const int64_t wide = 6 * in;
      const nn::Sequential body{conv_bn(in, wide, 1), relu6(), conv_bn(wide, wide, 3, block == 0 ? stride : 1, wide),
                                relu6(), conv_bn(wide, out, 1)};
      if (block == 0) {
        blocks.append(body);
      } else {
        blocks.append(Residual(body));
      }
    }
  }
  return nn::Sequential{blocks,        conv_bn(in, 1280, 1),  relu6(), nn::AdaptiveAvgPool2d(1),
                        nn::Flatten(), nn::Linear(1280, 1000)};
}

nn::Sequential llama() {
  return llama_of(
      {.width = 2048, .head_width = 128, .key_heads = 4, .hidden_width = 5632, .blocks = 2, .vocabulary = 8192});
}

nn::Sequential small_llama() {
  return llama_of(
      {.width = 960, .head_width = 64, .key_heads = 5, .hidden_width = 2560, .blocks = 6, .vocabulary = 16000});
}

}  // namespace weft::benchmarks
