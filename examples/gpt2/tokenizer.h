#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace weft::examples {

// GPT-2's byte-pair encoding.
class Tokenizer {
 public:
  // From Hugging Face's tokenizer.json.
  explicit Tokenizer(const std::filesystem::path& path);

  // Of UTF-8. The spelling of a special token is ordinary text.
  std::vector<int64_t> encode(std::string_view text) const;
  // The token's bytes, which may be part of a character.
  const std::string& decode(int64_t token) const { return texts_.at(token); }

  int64_t size() const { return std::ssize(texts_); }
  // The token between documents.
  int64_t end_of_text() const { return end_of_text_; }

 private:
  struct Merge {
    size_t rank;
    int64_t token;
  };

  void append_word(std::string_view word, std::vector<int64_t>& tokens) const;

  std::vector<std::string> texts_;
  std::array<int64_t, 256> byte_tokens_{};
  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
  int64_t end_of_text_ = 0;
};

}  // namespace weft::examples
