#include "weft/linalg/records/textbook.h"

#include "weft/tests/oracles.h"

namespace weft::testing::textbook {
namespace {

using Rows = std::vector<Values>;

Shape batch_of(const Shape& index) { return index.slice(0, index.size() - 2); }
int64_t row_of(const Shape& index) { return index[index.size() - 2]; }

Rows matrix_at(const Array& a, const Shape& position) {
  Rows rows(row_of(a.sizes()), Values(a.sizes().back()));
  for_each_index({row_of(a.sizes()), a.sizes().back()}, [&](const Shape& i) { rows[i[0]][i[1]] = a[position + i]; });
  return rows;
}

Array map_matrices(const Array& a, Rows (*function)(Rows)) {
  return {a.sizes(), [&](const Shape& i) { return function(matrix_at(a, batch_of(i)))[row_of(i)][i.back()]; }};
}

Complex determinant_of(const Rows& a);

Complex cofactor(Rows a, int64_t row, int64_t col) {
  a.erase(a.begin() + row);
  for (Values& values : a) values.erase(values.begin() + col);
  return (row + col) % 2 == 0 ? determinant_of(a) : -determinant_of(a);
}

Complex determinant_of(const Rows& a) {
  Complex sum = a.empty() ? 1 : 0;
  for (int64_t col = 0; col < std::ssize(a); ++col) sum += a[0][col] * cofactor(a, 0, col);
  return sum;
}

}  // namespace

Array map_entries(const Array& a, const std::function<Complex(int64_t, int64_t, Complex)>& value) {
  return {a.sizes(), [&](const Shape& i) { return value(row_of(i), i.back(), a[i]); }};
}

Array adjoint(const Array& a) {
  const auto turned = [](const Shape& i) { return batch_of(i) + Shape{i.back(), row_of(i)}; };
  return {turned(a.sizes()), [&](const Shape& i) { return std::conj(a[turned(i)]); }};
}

Array trace(const Array& a) {
  const Array diagonal = map_entries(a, [](int64_t row, int64_t col, Complex x) { return row == col ? x : 0; });
  return reduce(diagonal, 3U << (a.sizes().size() - 2), false, total);
}

Array determinant(const Array& a) {
  return {batch_of(a.sizes()), [&](const Shape& i) { return determinant_of(matrix_at(a, i)); }};
}

Array inverse(const Array& a) {
  return {a.sizes(), [&](const Shape& i) {
            const Rows matrix = matrix_at(a, batch_of(i));
            return cofactor(matrix, i.back(), row_of(i)) / determinant_of(matrix);
          }};
}

Array pseudoinverse(const Array& a) {
  if (row_of(a.sizes()) < a.sizes().back()) return adjoint(pseudoinverse(adjoint(a)));
  return matrix_product(inverse(matrix_product(adjoint(a), a)), adjoint(a));
}

Array lu(const Array& a) {
  return map_matrices(a, [](Rows m) {
    for (size_t k = 0; k < std::min(m.size(), m[0].size()); ++k) {
      const auto size = [k](const Values& row) { return std::abs(row[k]); };
      std::swap(m[k], *std::ranges::max_element(std::span(m).subspan(k), {}, size));
      for (Values& row : std::span(m).subspan(k + 1)) {
        row[k] /= m[k][k];
        for (size_t j = k + 1; j < row.size(); ++j) row[j] -= row[k] * m[k][j];
      }
    }
    return m;
  });
}

Array cholesky(const Array& a) {
  return map_matrices(a, [](Rows m) {
    for (size_t i = 0; i < m.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) {
        for (size_t k = 0; k < j; ++k) m[i][j] -= m[i][k] * std::conj(m[j][k]);
        m[i][j] = i == j ? std::sqrt(m[i][j]) : m[i][j] / m[j][j];
      }
      std::ranges::fill(std::span(m[i]).subspan(i + 1), 0);
    }
    return m;
  });
}

}  // namespace weft::testing::textbook
