#pragma once

#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "weft/core/format.h"

namespace weft {

// The one exception type that Weft throws. Its message reads "[op] what was wrong".
class Error : public std::runtime_error {
 public:
  Error(std::string_view op, std::string_view problem);

  // The function that refused, such as "matmul".
  const std::string& op() const noexcept { return op_; }

 private:
  std::string op_;
};

namespace detail {

// Erases the types of a message's parts, so that each call of fail() compiles to a few stores.
struct MessagePart {
  MessagePart(const char* text)
      : value(text), print([](std::ostream& out, const void* text) { out << static_cast<const char*>(text); }) {}
  template <class T>
  MessagePart(const T& part)
      : value(static_cast<const void*>(&part)),
        print([](std::ostream& out, const void* part) { out << *static_cast<const T*>(part); }) {}

  const void* value;
  void (*print)(std::ostream&, const void*);
};

[[noreturn, gnu::cold]] void throw_error(std::string_view op, std::initializer_list<MessagePart> parts);

}  // namespace detail

// Throws an Error whose message is the parts, joined.
template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(std::string_view op, const Parts&... parts) {
  detail::throw_error(op, {parts...});
}

}  // namespace weft
