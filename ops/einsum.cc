#include <map>
#include <string>

#include "weft/core/tensor_factory.h"
#include "weft/ops/autocast.h"
#include "weft/ops/matmul.h"
#include "weft/ops/pointwise.h"
#include "weft/ops/views.h"

namespace weft {
namespace {

// One character per dimension. An ellipsis's dimensions get the characters 1, 2... counting from its right end.
using Labels = std::string;

constexpr std::string_view kDots = "...";

bool has(const Labels& labels, char label) { return labels.contains(label); }

template <class Keep>
Labels filtered(Labels labels, const Keep& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int position = count; position > 0; --position) labels += static_cast<char>(position);
  return labels;
}

int letter_count(std::string_view subscripts) {
  return static_cast<int>(subscripts.size() - (!subscripts.contains(kDots) ? 0 : kDots.size()));
}

Labels parse(std::string_view equation, std::string subscripts, int ellipsis_dims) {
  const size_t dots = subscripts.find(kDots);
  if (dots != Labels::npos) subscripts.erase(dots, kDots.size());
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(subscripts, is_letter))
    fail("einsum", "subscripts are letters and at most one \"...\", but the equation is \"", equation, '"');
  return dots == Labels::npos ? subscripts : subscripts.insert(dots, ellipsis_labels(ellipsis_dims));
}

void check_rank(const char* what, const Labels& labels) {
  if (labels.size() > kMaxRank)
    fail("einsum", what, " would have ", labels.size(), " dimensions, but a tensor has at most ", kMaxRank);
}

struct Term {
  Tensor tensor;
  Labels labels;

  int64_t size_of(char label) const { return tensor.size(static_cast<int64_t>(labels.find(label))); }
  Shape sizes_of(const Labels& some) const {
    Shape sizes;
    for (const char label : some) sizes.push_back(size_of(label));
    return sizes;
  }
  Shape dims_of(const Labels& some) const {
    Shape dims;
    for (const char label : some) dims.push_back(static_cast<int64_t>(labels.find(label)));
    return dims;
  }
  Tensor arranged(const Labels& order) const { return tensor.permute(dims_of(order)); }

  void take_diagonals() {
    for (size_t first = 0; first < labels.size();) {
      const size_t second = labels.find(labels[first], first + 1);
      if (second == Labels::npos) {
        ++first;
        continue;
      }
      const auto a = static_cast<int64_t>(first), b = static_cast<int64_t>(second);
      if (tensor.size(a) != tensor.size(b))
        fail("einsum", "subscript ", labels[first], " is repeated over unequal sizes in shape ", tensor.sizes());
      tensor = movedim(diagonal(tensor, 0, a, b), -1, a);
      labels.erase(second, 1);
    }
  }

  void sum_all_but(const Labels& needed) {
    const Labels summed = filtered(labels, [&](char label) { return !has(needed, label); });
    if (summed.empty()) return;
    tensor = tensor.sum(dims_of(summed)).to(tensor.dtype());
    labels = filtered(labels, [&](char label) { return has(needed, label); });
  }
};

Term contract(Term a, Term b, const Labels& needed) {
  a.sum_all_but(needed + b.labels);
  b.sum_all_but(needed + a.labels);
  const Labels batch = filtered(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const Labels inner = filtered(a.labels, [&](char label) { return !has(needed, label); });
  const Labels rows = filtered(a.labels, [&](char label) { return !has(b.labels, label); });
  const Labels cols = filtered(b.labels, [&](char label) { return !has(a.labels, label); });
  check_rank("the product of two operands", batch + rows + cols);
  const Shape sizes = a.sizes_of(batch + rows) + b.sizes_of(cols);
  check_sizes("einsum", sizes);
  // Merging the batch's dimensions may copy, so it is done only to make room for the matrices' two.
  const Shape stack = batch.size() + 2 > kMaxRank ? Shape{a.sizes_of(batch).product()} : a.sizes_of(batch);
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    return term.arranged(batch + down + across)
        .reshape(stack + Shape{term.sizes_of(down).product(), term.sizes_of(across).product()});
  };
  const Tensor left = matrices(a, rows, inner), right = matrices(b, inner, cols);
  if (!inner.empty() && left.dtype() == kBool) fail("einsum", "cannot sum products of bool");
  const Tensor product = inner.empty() ? left * right : matmul(left, right);
  return {product.reshape(sizes), batch + rows + cols};
}

// A dimension of size 1 broadcasts, so it is dropped from any operand where another has more.
void drop_broadcast_dims(std::vector<Term>& terms) {
  std::map<char, const Term*> widest;
  for (const Term& term : terms) {
    for (const char label : term.labels) {
      const Term*& known = widest[label];
      if (known == nullptr || known->size_of(label) == 1) known = &term;
      if (term.size_of(label) != 1 && term.size_of(label) != known->size_of(label)) {
        fail("einsum", "shapes ", known->tensor.sizes(), " and ", term.tensor.sizes(), " disagree on ",
             label <= kMaxRank ? "the ellipsis" : concat("subscript ", label));
      }
    }
  }
  for (Term& term : terms) {
    term.sum_all_but(
        filtered(term.labels, [&](char label) { return term.size_of(label) == widest[label]->size_of(label); }));
  }
}

}  // namespace

Tensor einsum(std::string_view equation, List<Tensor> operands) {
  const std::string text = filtered(std::string(equation), [](char c) { return c != ' '; });
  const size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow) + ',';
  if (std::ranges::count(inputs, ',') != std::ssize(operands))
    fail("einsum", '"', equation, "\" does not describe ", operands.size(), " operands");

  std::vector<Term> terms;
  Labels all;
  int ellipsis_dims = 0;
  for (size_t start = 0; const Tensor& given : operands) {
    const Tensor operand = operands.size() > 1 ? autocast("einsum", given) : given;
    check_same_kind("einsum", terms.empty() ? operand : terms[0].tensor, operand);
    const std::string subscripts = inputs.substr(start, inputs.find(',', start) - start);
    start += subscripts.size() + 1;
    const int unnamed = std::max(operand.dim() - letter_count(subscripts), 0);
    Term term{operand, parse(equation, subscripts, unnamed)};
    if (std::ssize(term.labels) != operand.dim())
      fail("einsum", "subscripts \"", subscripts, "\" do not fit shape ", operand.sizes());
    ellipsis_dims = std::max(ellipsis_dims, unnamed);
    all += term.labels;
    term.take_diagonals();
    terms.push_back(term);
  }

  Labels result;
  if (arrow == Labels::npos) {
    result = filtered(all, [&](char label) { return label > kMaxRank && std::ranges::count(all, label) == 1; });
    std::ranges::sort(result);
    result.insert(0, ellipsis_labels(ellipsis_dims));
  } else {
    result = parse(equation, text.substr(arrow + 2), ellipsis_dims);
  }
  for (const char label : result) {
    if (!has(all, label) || std::ranges::count(result, label) > 1)
      fail("einsum", "the result's subscript ", label, " must appear once there, and in an operand");
  }
  check_rank("the result", result);

  drop_broadcast_dims(terms);
  Term total = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = result;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contract(total, terms[next], needed);
  }
  total.sum_all_but(result);
  return total.arranged(result);
}

}  // namespace weft
