#include "weft/tests/parity/arguments.h"

namespace weft::testing {
namespace {

double real_of(const Json& value) {
  return value.is_object() ? std::stod(value.at("float").get<std::string>()) : value.get<double>();
}

}  // namespace

Tensor stored_tensor(const io::Safetensors& file, const Json& value) {
  const Tensor& stored = file.tensors.at(value.at("tensor"));
  if (!value.value("complex", false)) return stored;
  const Array parts(stored);
  const Array joined(stored.sizes().slice(0, stored.dim() - 1),
                     [&](const Shape& i) { return Complex(parts.real(i + Shape{0}), parts.real(i + Shape{1})); });
  return joined.to_tensor(promote_types(stored.dtype(), kComplex64), kCpu);
}

Arguments::Arguments(const io::Safetensors& file, const Json& one_case, Device device,
                     std::optional<int> first_arrangement)
    : values_(one_case.at("args")) {
  constexpr std::array kStrided = {Arrangement::kTransposed, Arrangement::kGapped, Arrangement::kChannelsLast,
                                   Arrangement::kOffset};
  size_t next = first_arrangement.value_or(0);
  for (const auto& [name, value] : values_.items()) {
    for (const Json& item : value.is_array() ? value : Json::array({value})) {
      if (!item.contains("tensor")) continue;
      const Tensor stored = stored_tensor(file, item);
      const Arrangement arrangement = first_arrangement ? kStrided[next++ % kStrided.size()] : Arrangement::kContiguous;
      // Filled by copy_, because an Array would round large integers.
      const Tensor fresh = Array(stored.sizes()).to_tensor(stored.dtype(), device, arrangement).copy_(stored);
      tensors_[name].push_back(fresh.requires_grad_(one_case.contains("grads") && one_case["grads"].contains(name)));
    }
  }
}

Operand Arguments::operand(const std::string& name) const {
  return tensors_.contains(name) ? Operand(tensors_.at(name).at(0)) : Operand(scalar(name));
}

std::optional<Operand> Arguments::optional_operand(const std::string& name) const {
  return has(name) ? std::optional(operand(name)) : std::nullopt;
}

int64_t Arguments::integer(const std::string& name) const {
  return tensors_.contains(name) ? tensor(name).item<int64_t>() : values_.at(name).get<int64_t>();
}

std::optional<int64_t> Arguments::optional_integer(const std::string& name) const {
  return has(name) ? std::optional(integer(name)) : std::nullopt;
}

Scalar Arguments::scalar(const std::string& name) const {
  const Json& value = values_.at(name);
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.contains("re")) return Complex(real_of(value["re"]), real_of(value.at("im")));
  return real_of(value);
}

Shape Arguments::shape(const std::string& name) const {
  if (!has(name)) return {};
  return values_.at(name).is_array() ? Shape(values_.at(name).get<std::vector<int64_t>>()) : Shape{integer(name)};
}

}  // namespace weft::testing
