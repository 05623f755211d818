#include "weft/kernels/cuda/parameters.h"

#include "weft/core/error.h"
#include "weft/kernels/cuda/kernel.h"

namespace weft::kernels::cuda {
namespace {

int words_of(DType dtype) { return dtype == kComplex128 ? 2 : 1; }

}  // namespace

std::string Parameters::declare(std::string_view type, int words) {
  const std::string name = concat('w', words_.size());
  declarations_ += concat("  alignas(8) ", type, ' ', name, ";\n");
  words_.resize(words_.size() + words);
  return "p." + name;
}

std::string Parameters::fixed(std::string_view type, int64_t bits) {
  std::string name = declare(type, 1);
  words_.back() = bits;
  return name;
}

std::string Parameters::fixed(DType dtype, const Scalar& value) {
  std::string name = declare(type_name(dtype), words_of(dtype));
  value.write(dtype, &words_[words_.size() - words_of(dtype)]);
  return name;
}

std::string Parameters::bound(std::string_view type, Source source, int64_t number) {
  bindings_.push_back({source, words_.size(), number});
  return declare(type, 1);
}

std::string Parameters::scalar(DType dtype, int number) {
  bindings_.push_back({Source::kScalar, words_.size(), number, dtype});
  return declare(type_name(dtype), words_of(dtype));
}

}  // namespace weft::kernels::cuda
