#include <format>
#include <ostream>

#include "weft/core/tensor.h"
#include "weft/core/tensor_factory.h"

namespace weft {
namespace {

constexpr int64_t kAbridgeAbove = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 100;
constexpr std::string_view kOpening = "tensor(";

// One notation for all the numbers of a tensor, so that their columns line up.
class Notation {
 public:
  explicit Notation(const std::vector<Scalar>& values) {
    for (const Scalar& value : values) {
      const auto number = value.to<std::complex<double>>();
      for (const double part : {std::abs(number.real()), std::abs(number.imag())}) {
        if (!std::isfinite(part) || part == 0) continue;
        whole_ = whole_ && part == std::floor(part);
        scientific_ = scientific_ || part >= 1e8 || part < 1e-4;
      }
    }
  }

  std::string format(const Scalar& value) const {
    if (!is_inexact(value.dtype())) return concat(value);
    const auto number = value.to<std::complex<double>>();
    if (!is_complex(value.dtype())) return format(number.real());
    return format(number.real()) + (std::signbit(number.imag()) ? "-" : "+") + format(std::abs(number.imag())) + "i";
  }

 private:
  std::string format(double number) const {
    if (std::isnan(number)) return "nan";
    if (scientific_) return std::format("{:.4e}", number);
    return whole_ ? std::format("{:#.0f}", number) : std::format("{:.4f}", number);
  }

  bool whole_ = true;
  bool scientific_ = false;
};

class Printer {
 public:
  Printer(std::ostream& out, const Tensor& tensor) : out_(out), tensor_(tensor) {
    std::vector<Scalar> values;
    read(0, tensor.layout().offset, values);
    const Notation notation(values);
    for (const Scalar& value : values) width_ = std::max(width_, cells_.emplace_back(notation.format(value)).size());
  }

  void print(int dim) {
    if (dim == tensor_.dim()) {
      out_ << std::format("{:>{}}", cells_[next_cell_++], width_);
      return;
    }
    const size_t indent = kOpening.size() + dim + 1;
    const size_t per_line = dim + 1 < tensor_.dim() ? 1 : std::max<size_t>((kLineWidth - indent) / (width_ + 2), 1);
    const std::string line_break = std::string(dim + 2 < tensor_.dim() ? 2 : 1, '\n') + std::string(indent, ' ');
    out_ << '[';
    size_t count = 0;
    for (const int64_t index : shown(dim)) {
      if (count > 0) out_ << ',' << (count % per_line == 0 ? line_break : " ");
      ++count;
      if (index == kGap) {
        out_ << "...";
      } else {
        print(dim + 1);
      }
    }
    out_ << ']';
  }

 private:
  static constexpr int64_t kGap = -1;

  std::vector<int64_t> shown(int dim) const {
    const int64_t size = tensor_.sizes()[dim];
    const bool abridged = tensor_.numel() > kAbridgeAbove && size > 2 * kEdgeItems;
    std::vector<int64_t> indices;
    for (int64_t index = 0; index < size; ++index) {
      if (abridged && index == kEdgeItems) {
        indices.push_back(kGap);
        index = size - kEdgeItems;
      }
      indices.push_back(index);
    }
    return indices;
  }

  // Element by element, so that a huge tensor on a GPU is not copied whole.
  void read(int dim, int64_t offset, std::vector<Scalar>& values) const {
    if (dim == tensor_.dim()) return values.push_back(alias(tensor_, {.offset = offset}).item());
    for (const int64_t index : shown(dim)) {
      if (index != kGap) read(dim + 1, offset + index * tensor_.strides()[dim], values);
    }
  }

  std::ostream& out_;
  const Tensor& tensor_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
  size_t next_cell_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  out << kOpening;
  if (!tensor.defined()) return out << "undefined)";
  if (tensor.numel() == 0) {
    out << "[]";
  } else {
    Printer(out, tensor).print(0);
  }
  out << ", " << tensor.sizes() << ", " << tensor.dtype() << ", " << tensor.device();
  return out << (tensor.impl().edge ? ", requires_grad)" : ")");
}

}  // namespace weft
