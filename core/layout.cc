#include "weft/core/layout.h"

#include <functional>
#include <map>
#include <numeric>

namespace weft {
namespace {

// Decides whether sum(stride * i) == target for some choice of 0 <= i <= last for each term.
class OffsetSearch {
 public:
  OffsetSearch(const Layout& a, const Layout& b) {
    std::map<int64_t, int64_t> last_by_stride;
    for (const Layout* layout : {&a, &b}) {
      for (int dim = 0; dim < layout->sizes.size(); ++dim) {
        if (layout->strides[dim] > 0) last_by_stride[layout->strides[dim]] += layout->sizes[dim] - 1;
      }
    }
    int64_t reach = 0, divisor = 0;
    for (const auto [stride, last] : last_by_stride) {
      if (last == 0) continue;
      divisor = std::gcd(divisor, stride);
      terms_.push_back({stride, last, reach, divisor});
      reach += stride * last;
    }
  }

  bool reaches(int64_t target) { return reaches(target, terms_.size()); }

 private:
  struct Term {
    int64_t stride, last;
    int64_t smaller_reach;  // The most that the smaller strides add up to.
    int64_t divisor;        // Of this stride and all smaller ones.
  };

  bool reaches(int64_t target, size_t count) {
    if (count == 0) return target == 0;
    const Term& term = terms_[count - 1];
    if (target % term.divisor != 0) return false;
    for (int64_t i = std::min(term.last, target / term.stride); i >= 0; --i) {
      const int64_t rest = target - i * term.stride;
      if (rest > term.smaller_reach) break;
      if (--budget_ < 0 || reaches(rest, count - 1)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int budget_ = 1'000'000;
};

}  // namespace

int64_t Layout::end() const {
  int64_t last = offset;
  for (int dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 0) return offset;
    last += (sizes[dim] - 1) * strides[dim];
  }
  return last + 1;
}

bool Layout::is_contiguous() const {
  int64_t expected = 1;
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    if (sizes[dim] != 1 && strides[dim] != expected) return sizes.product() == 0;
    expected *= sizes[dim];
  }
  return true;
}

bool Layout::is_dense() const { return is_contiguous() || has_strides(ordered_strides(sizes, memory_order())); }

bool Layout::has_strides(const Shape& other) const {
  for (int dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] != 1 && strides[dim] != other[dim]) return sizes.product() == 0;
  }
  return true;
}

bool Layout::repeats_elements() const {
  if (is_contiguous()) return false;
  const Shape order = memory_order();
  int64_t reach = 0;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    if (sizes[dim] > 1 && strides[dim] <= reach) return true;
    reach += (sizes[dim] - 1) * strides[dim];
  }
  return false;
}

Shape Layout::broadcast_strides(int rank) const {
  Shape result = Shape::filled(rank - sizes.size(), 0);
  for (int dim = 0; dim < sizes.size(); ++dim) result.push_back(sizes[dim] == 1 ? 0 : strides[dim]);
  return result;
}

std::optional<Shape> Layout::view_strides(const Shape& new_sizes) const {
  Shape result = contiguous_strides(new_sizes);
  if (is_contiguous()) return result;
  // From the inside out, each new dimension must fit in a run of old ones that lie back to back.
  int old = sizes.size() - 1;
  int64_t run = 1, stride = 0;
  for (int dim = new_sizes.size() - 1; dim >= 0; --dim) {
    while (run % new_sizes[dim] != 0) {
      if (run == 1) stride = strides[old];
      if (sizes[old] != 1 && strides[old] != stride * run) return std::nullopt;
      run *= sizes[old--];
    }
    result[dim] = stride;
    stride *= new_sizes[dim];
    run /= new_sizes[dim];
  }
  return result;
}

Shape Layout::memory_order() const {
  const auto tells = [&](int dim) { return sizes[dim] > 1 && strides[dim] > 0; };
  Shape sorted;
  for (int dim = 0; dim < sizes.size(); ++dim) {
    if (!tells(dim)) continue;
    int place = sorted.size();
    while (place > 0 && strides[sorted[place - 1]] < strides[dim]) --place;
    sorted.insert(place, dim);
  }
  Shape order;
  for (int dim = 0, next = 0; dim < sizes.size(); ++dim) order.push_back(tells(dim) ? sorted[next++] : dim);
  return order;
}

Shape contiguous_strides(const Shape& sizes) {
  Shape strides = sizes;
  int64_t stride = 1;
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    // Wraps for sizes that Tensor then refuses.
    __builtin_mul_overflow(stride, std::max<int64_t>(sizes[dim], 1), &stride);
  }
  return strides;
}

Shape ordered_strides(const Shape& sizes, const Shape& order) {
  Shape permuted;
  for (const int64_t dim : order) permuted.push_back(sizes[dim]);
  permuted = contiguous_strides(permuted);
  Shape strides = sizes;
  for (int i = 0; i < order.size(); ++i) strides[order[i]] = permuted[i];
  return strides;
}

Shape channels_last_strides(const Shape& sizes) {
  Shape order{0};
  for (int dim = 2; dim < sizes.size(); ++dim) order.push_back(dim);
  order.push_back(1);
  return ordered_strides(sizes, order);
}

bool same_elements(const Layout& a, const Layout& b) {
  return a.offset == b.offset && a.sizes == b.sizes && a.has_strides(b.strides);
}

bool overlap(const Layout& a, const Layout& b) {
  if (std::max(a.offset, b.offset) >= std::min(a.end(), b.end())) return false;
  // Counting b's indices from its last element down makes every term positive.
  return OffsetSearch(a, b).reaches(b.end() - 1 - a.offset);
}

}  // namespace weft
