#include "weft/tests/array.h"

#include <iomanip>

#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"

namespace weft::testing {
namespace {

int64_t offset_of(const Layout& layout, const Shape& index) {
  int64_t offset = layout.offset;
  for (int dim = 0; dim < index.size(); ++dim) offset += index[dim] * layout.strides[dim];
  return offset;
}

Layout arranged(const Shape& sizes, Arrangement arrangement) {
  Layout layout{sizes, contiguous_strides(sizes)};
  if (arrangement == Arrangement::kOffset) layout.offset = 1;
  if (sizes.empty()) return layout;
  if (arrangement == Arrangement::kTransposed) {
    Shape order;
    for (int dim = sizes.size() - 1; dim >= 0; --dim) order.push_back(dim);
    layout.strides = ordered_strides(sizes, order);
  } else if (arrangement == Arrangement::kChannelsLast && sizes.size() > 1) {
    layout.strides = channels_last_strides(sizes);
  } else if (arrangement == Arrangement::kGapped) {
    layout = {sizes, contiguous_strides(sizes.with(sizes.size() - 1, 2 * sizes.back() + 1)), 3};
    layout.strides.back() = 2;
  } else if (arrangement == Arrangement::kExpanded) {
    layout.strides[0] = 0;
  }
  // These strides mean nothing, so no kernel may rely on them.
  for (int dim = 0; dim < sizes.size() && arrangement != Arrangement::kContiguous; ++dim) {
    if (sizes[dim] == 1) layout.strides[dim] = 977;
  }
  return layout;
}

bool is_close(double actual, double expected, double allowed) {
  return actual == expected || std::abs(actual - expected) <= allowed || (std::isnan(actual) && std::isnan(expected));
}

}  // namespace

void for_each_index(const Shape& sizes, const std::function<void(const Shape&)>& visit) {
  Shape index = Shape::filled(sizes.size(), 0);
  for (int64_t left = sizes.product(); left > 0; --left) {
    visit(index);
    for (int dim = sizes.size() - 1; dim >= 0 && ++index[dim] == sizes[dim]; --dim) index[dim] = 0;
  }
}

Array::Array(const Shape& sizes, const std::function<Complex(const Shape&)>& value_at) : sizes_(sizes) {
  for_each_index(sizes, [&](const Shape& index) { values_.push_back(value_at(index)); });
}

Array::Array(const Tensor& tensor) : sizes_(tensor.sizes()) {
  const Layout& layout = tensor.layout();
  const int64_t item = itemsize(tensor.dtype()), span = layout.end() - layout.offset;
  std::vector<std::byte> bytes(span * item);
  read_bytes(alias(tensor, {{span}, {1}, layout.offset}), bytes.data());
  for_each_index(sizes_, [&](const Shape& index) {
    values_.push_back(
        Scalar::read(tensor.dtype(), &bytes[(offset_of(layout, index) - layout.offset) * item]).to<Complex>());
  });
}

size_t Array::position_of(const Shape& index) const {
  size_t position = 0;
  for (int dim = 0; dim < sizes_.size(); ++dim) {
    position = position * sizes_[dim] + (sizes_[dim] == 1 ? 0 : index[dim + index.size() - sizes_.size()]);
  }
  return position;
}

Array Array::reshaped(const Shape& sizes) const {
  Array result = *this;
  result.sizes_ = sizes;
  return result;
}

Tensor Array::to_tensor(DType dtype, Device device, Arrangement arrangement) const {
  const Layout layout = arranged(sizes_, arrangement);
  // The gaps hold NaN, so that reading one shows.
  std::vector<std::byte> bytes(layout.end() * itemsize(dtype), std::byte(dtype == kBool ? 1 : 0xff));
  for_each_index(sizes_, [&](const Shape& index) {
    if (arrangement == Arrangement::kExpanded && !index.empty() && index[0] > 0) return;
    Scalar((*this)[index]).write(dtype, &bytes[offset_of(layout, index) * itemsize(dtype)]);
  });
  const Tensor host = copy_of_host("test", bytes.data(), {layout.end()}, dtype);
  if (device.is_cpu()) return alias(host, layout);
  const Tensor moved = allocate("test", host.sizes(), dtype, device);
  transfer(moved, host);
  return alias(moved, layout);
}

std::string difference(const Array& actual, const Array& expected, double tolerance) {
  if (actual.sizes() != expected.sizes()) return concat("the shape is ", actual.sizes(), ", not ", expected.sizes());
  double scale = 1;
  for (const Complex value : expected.values())
    scale = std::isfinite(std::abs(value)) ? std::max(scale, std::abs(value)) : scale;
  std::string problem;
  for_each_index(expected.sizes(), [&](const Shape& index) {
    const Complex a = actual[index], e = expected[index];
    if (!problem.empty() ||
        (is_close(a.real(), e.real(), tolerance * scale) && is_close(a.imag(), e.imag(), tolerance * scale)))
      return;
    const auto shown = [&](Complex value) {
      return a.imag() == 0 && e.imag() == 0 ? Scalar(value.real()) : Scalar(value);
    };
    problem = concat(std::setprecision(17), "element ", index, " of shape ", expected.sizes(), " is ", shown(a),
                     ", not ", shown(e));
  });
  return problem;
}

}  // namespace weft::testing
