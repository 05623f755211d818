#include "weft/core/error.h"

namespace weft {

Error::Error(std::string_view op, std::string_view problem)
    : std::runtime_error(concat('[', op, "] ", problem)), op_(op) {}

void detail::throw_error(std::string_view op, std::initializer_list<MessagePart> parts) {
  std::ostringstream problem;
  for (const MessagePart& part : parts) part.print(problem, part.value);
  throw Error(op, problem.str());
}

}  // namespace weft
