#include "weft/examples/gpt2/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <queue>

#include "weft/examples/file.h"

namespace weft::examples {
namespace {

// The file spells each byte as a printable character: itself if it is one, and otherwise the next from U+0100 on.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const int code = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173) ? byte : spare++;
    spellings[byte] = code < 128
                          ? std::string{static_cast<char>(code)}
                          : std::string{static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 63))};
  }
  return spellings;
}

// Merges never cross these pieces.
constexpr std::string_view kWordPattern = R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path) try {
  const nlohmann::json model = nlohmann::json::parse(read_text(path)).at("model");
  const auto tokens = model.at("vocab").get<std::map<std::string, int64_t>>();
  std::map<std::string, char> bytes;
  for (const std::string& spelling : byte_spellings()) {
    byte_tokens_[bytes.size()] = tokens.at(spelling);
    bytes.emplace(spelling, static_cast<char>(bytes.size()));
  }
  texts_.resize(tokens.size());
  for (const auto& [spelling, token] : tokens) {
    for (size_t at = 0, length = 0; at < spelling.size(); at += length) {
      length = (spelling[at] & 0x80) == 0 ? 1 : 2;
      texts_.at(token) += bytes.at(spelling.substr(at, length));
    }
  }
  for (const nlohmann::json& merge : model.at("merges")) {
    const std::string both = merge.is_string() ? merge.get<std::string>()
                                               : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>();
    const std::string left = both.substr(0, both.find(' ')), right = both.substr(left.size() + 1);
    merges_.try_emplace({tokens.at(left), tokens.at(right)}, merges_.size(), tokens.at(left + right));
  }
  end_of_text_ = tokens.at("<|endoftext|>");
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  fail("Tokenizer", path.string(), " is not a GPT-2 tokenizer.json: ", std::string_view(error.what()).substr(0, 200));
}

// Applies the best-ranked merge until none is left. A queue keeps that quick for a very long word.
void Tokenizer::append_word(std::string_view word, std::vector<int64_t>& tokens) const {
  struct Piece {
    int64_t token;
    size_t previous, next;
  };
  constexpr int64_t kMerged = -1;
  std::vector<Piece> pieces;
  for (const char byte : word)
    pieces.push_back({byte_tokens_[static_cast<uint8_t>(byte)], pieces.size() - 1, pieces.size() + 1});
  const auto merge_at = [&](size_t at) -> const Merge* {
    if (at >= pieces.size() || pieces[at].next == pieces.size()) return nullptr;
    const auto found = merges_.find({pieces[at].token, pieces[pieces[at].next].token});
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<size_t, size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> waiting;
  const auto consider = [&](size_t at) {
    if (const Merge* merge = merge_at(at)) waiting.emplace(merge->rank, at);
  };
  for (size_t at = 0; at < pieces.size(); ++at) consider(at);
  while (!waiting.empty()) {
    const auto [rank, at] = waiting.top();
    waiting.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank != rank) continue;
    Piece &left = pieces[at], &right = pieces[left.next];
    left = {merge->token, left.previous, right.next};
    right.token = kMerged;
    if (left.next < pieces.size()) pieces[left.next].previous = at;
    consider(left.previous);
    consider(at);
  }
  for (size_t at = 0; at < pieces.size(); at = pieces[at].next) tokens.push_back(pieces[at].token);
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  int status = 0;
  PCRE2_SIZE where = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(bytes_of(kWordPattern), kWordPattern.size(), PCRE2_UTF | PCRE2_UCP, &status, &where, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  std::vector<int64_t> tokens;
  for (size_t start = 0; start < text.size();) {
    // The first match checks the encoding of the whole text.
    if (pcre2_match(pattern.get(), bytes_of(text), text.size(), start, start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(),
                    nullptr) < 0)
      fail("Tokenizer", "the text is not UTF-8, at byte ", pcre2_get_startchar(match.get()));
    const size_t end = pcre2_get_ovector_pointer(match.get())[1];
    append_word(text.substr(start, end - start), tokens);
    start = end;
  }
  return tokens;
}

}  // namespace weft::examples
