// An input is an equation and then a digit per dimension of each operand: "ij,jk->ik;23;31".

#include <map>
#include <ranges>
#include <utility>

#include "targets.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"

namespace weft::fuzz {
namespace {

// These keep the plain loops short, and their sums exact.
constexpr size_t kMostOperands = 6;
constexpr int64_t kMostProducts = 4096;

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  if (parts.empty()) parts.emplace_back();
  return parts;
}

// The dimensions of an ellipsis become the characters ...3, 2, 1.
std::string spelled_out(std::string subscripts, int rank) {
  size_t at = subscripts.find("...");
  if (at == std::string::npos) return subscripts;
  subscripts.erase(at, 3);
  for (int left = rank - static_cast<int>(subscripts.size()); left > 0; --left)
    subscripts.insert(at++, 1, static_cast<char>(left));
  return subscripts;
}

// Checks the result of an accepted equation against the definition, in plain loops.
void check(std::string equation, const std::vector<Tensor>& operands, const Tensor& result) {
  std::erase(equation, ' ');
  const std::vector<std::string> sides = split(equation, "->");
  std::vector<std::string> labels = split(sides[0], ",");
  std::map<char, int64_t> sizes, index;
  std::vector<std::vector<double>> values;
  for (size_t i = 0; i < operands.size(); ++i) {
    labels[i] = spelled_out(labels[i], operands[i].dim());
    values.push_back(operands[i].to_vector<double>());
    for (int dim = 0; const char label : labels[i]) {
      const int64_t size = operands[i].size(dim++);
      if (size != 1 || !sizes.contains(label)) sizes[label] = size;
    }
  }
  std::string implicit = "...";
  int64_t products = 1;
  for (const auto& [label, size] : sizes) {
    if (label >= 'A' && std::ranges::count(sides[0], label) == 1) implicit += label;
    products *= size;
  }
  const std::string kept = spelled_out(sides.size() == 2 ? sides[1] : implicit, result.dim());
  Shape kept_sizes;
  for (const char label : kept) kept_sizes.push_back(sizes.at(label));
  require(result.sizes() == kept_sizes, "the result has the sizes of its subscripts");

  const auto position = [&](const std::string& subscripts, const Tensor& tensor) {
    int64_t flat = 0;
    for (int dim = 0; dim < tensor.dim(); ++dim)
      flat = flat * tensor.size(dim) + index[subscripts[dim]] % tensor.size(dim);
    return flat;
  };
  std::vector<double> sums(result.numel());
  for (int64_t number = 0; number < products; ++number) {
    for (int64_t rest = number; const auto& [label, size] : sizes)
      index[label] = std::exchange(rest, rest / size) % size;
    double product = 1;
    for (size_t i = 0; i < operands.size(); ++i) product *= values[i][position(labels[i], operands[i])];
    sums[position(kept, result)] += product;
  }
  require(result.to_vector<double>() == sums, "the result is the sum of products");
}

}  // namespace

void einsum(std::string_view input) {
  const std::vector<std::string> parts = split(input, ";");
  std::vector<Tensor> operands;
  int64_t products = 1;
  for (const std::string& digits : parts | std::views::drop(1)) {
    if (digits.size() > kMaxRank || operands.size() == kMostOperands) return;
    Shape sizes;
    for (const char digit : digits) {
      sizes.push_back(digit & 3);
      products *= std::max<int64_t>(sizes.back(), 1);
    }
    if (products > kMostProducts) return;
    std::vector<double> values(sizes.product());
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>((i * i + i + operands.size()) % 11 + 1);
    operands.push_back(from_span(values, sizes));
  }
  Tensor result;
  if (is_accepted("einsum", [&] { result = weft::einsum(parts[0], operands); })) check(parts[0], operands, result);
}

}  // namespace weft::fuzz
