#include "weft/core/shape.h"

#include "weft/core/error.h"

namespace weft {

void Shape::too_many_dimensions() { fail("Shape", "a tensor has at most ", kMaxRank, " dimensions"); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '(';
  for (int dim = 0; dim < shape.size(); ++dim) out << (dim > 0 ? ", " : "") << shape[dim];
  return out << ')';
}

int wrap_dim(std::string_view op, int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) fail(op, "dimension ", dim, " is out of range for a ", rank, "-d tensor");
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (int dim = 0; dim < shorter.size(); ++dim) {
    int64_t& size = result[dim + result.size() - shorter.size()];
    if (size == 1) size = shorter[dim];
    if (shorter[dim] != size && shorter[dim] != 1) fail(op, "shapes ", a, " and ", b, " do not broadcast");
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(),
                                                [](int64_t have, int64_t want) { return have == want || have == 1; });
}

DimMask Dims::mask(std::string_view op, int rank) const {
  DimMask mask = 0;
  for (const int64_t given : dims_) {
    const int dim = wrap_dim(op, given, rank);
    if (has_dim(mask, dim)) fail(op, "dimension ", dim, " appears twice in ", dims_);
    mask |= 1U << dim;
  }
  return dims_.empty() ? all_dims(rank) : mask & all_dims(rank);
}

Shape reduced_sizes(const Shape& sizes, DimMask mask, bool keepdim) {
  Shape result;
  for (int dim = 0; dim < sizes.size(); ++dim) {
    if (keepdim || !has_dim(mask, dim)) result.push_back(has_dim(mask, dim) ? 1 : sizes[dim]);
  }
  return result;
}

int64_t reduced_count(const Shape& sizes, DimMask mask) { return reduced_sizes(sizes, ~mask, false).product(); }

}  // namespace weft
