#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "weft/gradcheck/gradcheck.h"
#include "weft/io/safetensors.h"
#include "weft/tests/array.h"

namespace weft::testing {

using Json = nlohmann::json;

// The stored tensor that a {"tensor": key} value names, on the CPU.
Tensor stored_tensor(const io::Safetensors& file, const Json& value);

// The named arguments of one conformance case, as fresh tensors on a device.
class Arguments {
 public:
  // With a `first_arrangement`, the tensors take the Arrangements in turn from that one.
  Arguments(const io::Safetensors& file, const Json& one_case, Device device, std::optional<int> first_arrangement);

  // Undefined for null.
  Tensor tensor(const std::string& name) const { return tensors_.contains(name) ? tensors_.at(name).at(0) : Tensor(); }
  Tensor input() const { return tensor("input"); }
  const Tensors& tensors(const std::string& name) const { return tensors_.at(name); }
  Operand operand(const std::string& name) const;
  std::optional<Operand> optional_operand(const std::string& name) const;

  bool has(const std::string& name) const { return !values_.at(name).is_null(); }
  bool flag(const std::string& name) const { return values_.at(name); }
  // From a number or a 0-d tensor.
  int64_t integer(const std::string& name) const;
  std::optional<int64_t> optional_integer(const std::string& name) const;
  double real(const std::string& name) const { return scalar(name).to<double>(); }
  Scalar scalar(const std::string& name) const;
  // From a list, one integer, or null.
  Shape shape(const std::string& name) const;
  // Empty if the value is not text.
  std::string text(const std::string& name) const {
    return values_.at(name).is_string() ? values_.at(name).get<std::string>() : "";
  }
  const Json& json(const std::string& name) const { return values_.at(name); }
  bool is_empty_list(const std::string& name) const { return values_.at(name) == Json::array(); }

 private:
  const Json& values_;
  std::map<std::string, Tensors> tensors_;
};

}  // namespace weft::testing
