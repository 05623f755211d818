#include <format>
#include <fstream>
#include <nlohmann/json.hpp>

#include "weft/examples/gpt2/model.h"
#include "weft/examples/gpt2/tokenizer.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using examples::Gpt2;

constexpr examples::Gpt2Config kSmall{.vocabulary = 11, .context = 8, .width = 128, .layers = 2, .heads = 2};

WEFT_DEVICE_SUITE(Gpt2Model);

TEST_P(Gpt2Model, GivesTheSameLogitsFromItsPast) {
  Gpt2 model(kSmall);
  model.to(device());
  const Tensor tokens = randint(0, 11, {2, 8}, on(kInt64)), logits = model(tokens);
  std::vector<Gpt2::Past> past;
  for (const auto& [start, end] : {std::pair{0, 3}, {3, 4}, {4, 8}})
    EXPECT_THAT(model.next_logits(tokens.slice(1, start, end), past), IsNear(logits.select(1, end - 1), 1e-5));
  EXPECT_REFUSED(model.next_logits(tokens, past), "Gpt2", "context of 8");
}

TEST_P(Gpt2Model, ReadsTheLayoutThatItWrites) {
  Gpt2 model(kSmall);
  model.to(device());
  const StateDict weights = model.published_weights();
  EXPECT_EQ(weights.at("h.1.mlp.c_fc.weight").sizes(), Shape({128, 512}));
  const Tensor tokens = tensor({{3, 1, 4}});
  EXPECT_THAT(Gpt2::from_weights(weights)(tokens), IsNear(model(tokens.to(device())), 1e-5));
}

TEST(Tokenizer, MergesByRankWithinWords) {
  // Bytes are numbered as themselves, and the file spells a space as U+0120.
  nlohmann::json vocabulary = {{"ab", 256}, {"bc", 257}, {"abc", 258},
                               {"Ġa", 259}, {"aa", 260}, {"<|endoftext|>", 261}};
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    vocabulary[nlohmann::json::parse(std::format(R"("\u{:04x}")", is_printable ? byte : spare++)).get<std::string>()] =
        byte;
  }
  const std::string path = ::testing::TempDir() + "tokenizer.json";
  std::ofstream(path) << nlohmann::json{
      {"model", {{"vocab", vocabulary}, {"merges", {"b c", "a b", "a bc", "a a", "Ġ a"}}}}};
  const examples::Tokenizer tokenizer(path);
  EXPECT_THAT(tokenizer.encode("abc aaa a1é"), ElementsAre(258, ' ', 260, 'a', 259, '1', 0xc3, 0xa9));
  EXPECT_EQ(tokenizer.decode(259), " a");
  EXPECT_REFUSED(tokenizer.encode("caf\xe9!"), "Tokenizer", "not UTF-8, at byte 3");
  std::ofstream(path) << "{}";
  EXPECT_REFUSED(examples::Tokenizer{path}, "Tokenizer", "not a GPT-2 tokenizer.json");
}

}  // namespace
}  // namespace weft::testing
