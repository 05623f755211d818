#include "weft/tests/oracles.h"

#include <numeric>

namespace weft::testing {

ListFunction<Array> elementwise(const std::function<Complex(const Values&)>& function) {
  return [function](const Arrays& args) {
    Shape sizes;
    for (const Array& arg : args) sizes = broadcast_shapes("oracle", sizes, arg.sizes());
    return Array(sizes, [&](const Shape& index) {
      Values values;
      for (const Array& arg : args) values.push_back(arg[index]);
      return function(values);
    });
  };
}

Array reduce(const Array& x, DimMask dims, bool keepdim, const std::function<Complex(const Values&)>& function) {
  const Array kept(reduced_sizes(x.sizes(), dims, true), [&](const Shape& outer) {
    Values values;
    for_each_index(reduced_sizes(x.sizes(), ~dims, true), [&](Shape index) {
      for (int dim = 0; dim < index.size(); ++dim) index[dim] += outer[dim];
      values.push_back(x[index]);
    });
    return function(values);
  });
  return kept.reshaped(reduced_sizes(x.sizes(), dims, keepdim));
}

Array map_lines(const Array& x, int dim, const std::function<Values(const Values&)>& function,
                std::optional<int64_t> length) {
  Array out(x.sizes().with(dim, length.value_or(x.sizes()[dim])));
  for_each_index(x.sizes().with(dim, 1), [&](const Shape& start) {
    Values line;
    for (int64_t i = 0; i < x.sizes()[dim]; ++i) line.push_back(x[start.with(dim, i)]);
    line = function(line);
    for (int64_t i = 0; i < out.sizes()[dim]; ++i) out[start.with(dim, i)] = line[i];
  });
  return out;
}

Complex total(const Values& values) { return std::accumulate(values.begin(), values.end(), Complex()); }

Complex average(const Values& values) { return total(values) / static_cast<double>(values.size()); }

double scatter_of(const Values& values) {
  const Complex center = average(values);
  double sum = 0;
  for (const Complex value : values) sum += std::norm(value - center);
  return sum;
}

double log_sum_exp(const Values& values) {
  double sum = 0;
  for (const Complex value : values) sum += std::exp(value.real());
  return std::log(sum);
}

Array matrix_product(const Array& a, const Array& b) {
  const int a_rank = a.sizes().size(), b_rank = b.sizes().size();
  const Shape batch = broadcast_shapes("oracle", a.sizes().slice(0, a_rank - 2), b.sizes().slice(0, b_rank - 2));
  const int rows = batch.size(), cols = rows + 1;
  return {batch + Shape{a.sizes()[a_rank - 2], b.sizes().back()}, [&](const Shape& index) {
            Complex sum;
            for (int64_t k = 0; k < a.sizes().back(); ++k) sum += a[index.with(cols, k)] * b[index.with(rows, k)];
            return sum;
          }};
}

}  // namespace weft::testing
