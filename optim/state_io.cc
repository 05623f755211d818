#include "weft/optim/state_io.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "weft/core/transfer.h"

namespace weft::optim {
namespace {

bool is_valid(const Scalar& value) { return value.to<double>() >= 0 && std::isfinite(value.to<double>()); }

}  // namespace

void check_fields(const char* op, List<Field> fields) {
  for (const auto& [name, address, dtype] : fields) {
    const Scalar value = Scalar::read(dtype, address);
    if (!is_valid(value)) fail(op, name, " must be finite and not negative, but is ", value);
  }
}

StateDict new_state(std::string_view kind) {
  return {{"kind", copy_of_host("state_dict", kind.data(), {std::ssize(kind)}, kUInt8)}};
}

void write_fields(StateDict& state, const std::string& prefix, List<Field> fields) {
  for (const auto& [name, address, dtype] : fields)
    state[prefix + name] = copy_of_host("state_dict", address, {}, dtype);
}

StateReader::StateReader(const StateDict& state, std::string_view kind) : state_(state), kind_(kind) {
  const std::vector<uint8_t> letters = list("kind", kUInt8).to_vector<uint8_t>();
  std::string theirs(letters.begin(), letters.end());
  if (theirs == kind) return;
  std::ranges::replace_if(theirs, [](unsigned char letter) { return std::isprint(letter) == 0; }, '?');
  refuse("it is the state of ", theirs.substr(0, 100));
}

Tensor StateReader::take(const std::string& key) {
  const auto found = state_.find(key);
  if (found == state_.end() || !found->second.defined()) refuse(key, " is missing");
  taken_.insert(key);
  return found->second.detach();
}

Tensor StateReader::list(const std::string& key, DType dtype) { return exactly(key, {take(key).numel()}, dtype); }

Tensor StateReader::exactly(const std::string& key, const Shape& sizes, DType dtype) {
  Tensor tensor = take(key);
  if (tensor.sizes() != sizes) refuse(key, " has shape ", tensor.sizes(), ", not ", sizes);
  if (tensor.dtype() != dtype) refuse(key, " is ", tensor.dtype(), ", not ", dtype);
  return tensor;
}

Tensor StateReader::copy_into(const std::string& key, const Tensor& target) {
  const DType given = take(key).dtype();
  return target.copy_(exactly(key, target.sizes(), is_floating(given) ? given : target.dtype()));
}

void StateReader::read_fields(const std::string& prefix, List<Field> fields) {
  for (const auto& [name, address, dtype] : fields) {
    const Scalar value = exactly(prefix + name, {}, dtype).item();
    if (!is_valid(value)) refuse(prefix, name, " is ", value);
    value.write(dtype, address);
  }
}

void StateReader::finish() const {
  for (const auto& [key, tensor] : state_) {
    if (!taken_.contains(key)) refuse(key, " is unexpected");
  }
}

}  // namespace weft::optim
