#include "weft/linalg/backends.h"

namespace weft::linalg {
namespace {

Layout part_of(const Layout& layout, int first, int last) {
  return {layout.sizes.slice(first, last), layout.strides.slice(first, last)};
}

Layout first_matrix(const Layout& layout) {
  const Layout matrix = part_of(layout, layout.sizes.size() - 2, layout.sizes.size());
  return {Shape{1} + matrix.sizes, Shape{0} + matrix.strides};
}

}  // namespace

Matrices::Matrices(const Layout& layout)
    : MatrixBatch(first_matrix(layout)), batch_(part_of(layout, 0, layout.sizes.size() - 2)) {
  count = batch_.sizes.product();
}

int64_t Matrices::offset(int64_t number) const {
  int64_t offset = 0;
  for (int dim = batch_.sizes.size() - 1; dim >= 0; number /= batch_.sizes[dim--])
    offset += number % batch_.sizes[dim] * batch_.strides[dim];
  return offset;
}

}  // namespace weft::linalg
