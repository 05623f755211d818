#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/core/scalar.h"

namespace weft::kernels::cuda {

// The fields of a generated kernel's parameter struct `p`. Each takes whole 8-byte words.
class Parameters {
 public:
  // Where a field's value comes from at launch.
  enum class Source : uint8_t { kOperand, kScalar, kWorkspace, kArrivals, kFaultFlag };

  struct Binding {
    Source source;
    size_t word;
    // The operand's or scalar's number, or the byte offset in the workspace.
    int64_t number;
    DType dtype;
  };

  // Each returns the field's name in the kernel.
  std::string fixed(std::string_view type, int64_t bits);
  std::string fixed(DType dtype, const Scalar& value);
  std::string bound(std::string_view type, Source source, int64_t number = 0);
  std::string scalar(DType dtype, int number);

  const std::string& declarations() const { return declarations_; }
  // With the bound fields left zero.
  const std::vector<int64_t>& words() const { return words_; }
  const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  std::string declare(std::string_view type, int words);

  std::string declarations_;
  std::vector<int64_t> words_;
  std::vector<Binding> bindings_;
};

}  // namespace weft::kernels::cuda
