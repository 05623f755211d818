#pragma once

// GPT-2, with the names that Hugging Face gives its weights.

#include "weft/weft.h"

namespace weft::examples {

// By default, the smallest published model.
struct Gpt2Config {
  int64_t vocabulary = 50257, context = 1024, width = 768, layers = 12, heads = 12;
};

class Gpt2 : public nn::Layer {
 public:
  // One block's keys and values for the tokens so far.
  struct Past {
    Tensor keys, values;
  };

  explicit Gpt2(const Gpt2Config& config);
  // With the sizes that the weights have, and heads of width 64 as in every published model.
  static Gpt2 from_weights(const StateDict& weights);
  // In the layout that from_weights() and Hugging Face read.
  StateDict published_weights();

  const Gpt2Config& config() const { return config_; }

  // From token numbers (N, length) to the logits of each one's successor.
  Tensor forward(const Tensor& tokens) override;
  // The logits (N, vocabulary) after these tokens, which follow those in `past`. It starts empty, and is extended.
  Tensor next_logits(const Tensor& tokens, std::vector<Past>& past);
  void list(nn::Members& members) override;

 private:
  class Block : public nn::Module {
   public:
    explicit Block(const Gpt2Config& config);
    Tensor operator()(const Tensor& x, Past* past);
    void list(nn::Members& members) override;

   private:
    Tensor attend(const Tensor& x, Past* past);

    int64_t heads_;
    nn::LayerNorm norm1_, norm2_;
    nn::Linear qkv_, merge_, up_, down_;
  };

  Tensor features(const Tensor& tokens, std::vector<Past>* past);

  Gpt2Config config_;
  nn::Embedding tokens_, positions_;
  std::vector<Block> blocks_;
  nn::LayerNorm norm_;
};

}  // namespace weft::examples
