#pragma once

// Each target gives any bytes to a parser, which must handle them rightly or throw an Error in its own name.

#include <stdexcept>
#include <string_view>

#include "weft/core/error.h"

namespace weft::fuzz {

void safetensors(std::string_view input);
void npy(std::string_view input);
void idx(std::string_view input);
void einsum(std::string_view input);

// Nothing catches this exception, so the fuzzer stops and keeps the input.
inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

template <class Action>
bool is_accepted(std::string_view op, const Action& action) try {
  action();
  return true;
} catch (const Error& error) {
  if (error.op() != op) throw;
  return false;
}

}  // namespace weft::fuzz
