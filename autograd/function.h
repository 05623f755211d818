#pragma once

#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/core/error.h"
#include "weft/core/tensor.h"

namespace weft {

using Tensors = std::vector<Tensor>;

namespace detail {

inline constexpr size_t kMostParameters = 8;

// Whether the function takes these tensors, or more, one by one.
template <class Function, class... Args>
constexpr bool takes_tensors() {
  if constexpr (sizeof...(Args) > kMostParameters) {
    return false;
  } else {
    return std::is_invocable_v<Function&, const Args&...> || takes_tensors<Function, Tensor, Args...>();
  }
}

template <class Function, class... Args>
Tensors spread(Function& function, const Tensors& all, const Args&... first) {
  if constexpr (std::is_invocable_v<Function&, const Args&...> && sizeof...(Args) > 0) {
    if (all.size() == sizeof...(Args)) return Tensors{function(first...)};
  }
  if constexpr (takes_tensors<Function, Tensor, Args...>()) {
    if (all.size() > sizeof...(Args)) return spread(function, all, first..., all[sizeof...(Args)]);
  }
  fail("call", "the function does not take ", all.size(), " tensors");
}

}  // namespace detail

// Any function that takes Tensors, or one to eight tensors, and returns a tensor or Tensors.
class TensorFunction : public std::function<Tensors(const Tensors&)> {
 public:
  template <class Function>
    requires(!std::same_as<Function, TensorFunction> && std::invocable<Function&, const Tensors&>)
  TensorFunction(Function given)
      : function([given = std::move(given)](const Tensors& args) mutable { return Tensors{given(args)}; }) {}

  template <class Function>
    requires(!std::invocable<Function&, const Tensors&> && detail::takes_tensors<Function, Tensor>())
  TensorFunction(Function given)
      : function([given = std::move(given)](const Tensors& args) mutable { return detail::spread(given, args); }) {}
};

}  // namespace weft
