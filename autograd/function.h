#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/core/error.h"
#include "weft/core/tensor.h"

namespace weft {

// The inputs or outputs of a function that has any number of them.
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

// A tensor, a list or tuple of them, or values with their indices.
template <class Result>
Tensors as_list(Result result) {  // NOLINT(performance-unnecessary-value-param): a list is moved
  if constexpr (requires { std::tuple_size<Result>::value; }) {
    return std::apply([](const auto&... parts) { return Tensors{parts...}; }, result);
  } else if constexpr (requires { result.values, result.indices; }) {
    return {result.values, result.indices};
  } else {
    return Tensors{std::move(result)};
  }
}

template <class Function, class... Args>
Tensors spread(Function& function, const Tensors& all, const Args&... first) {
  if constexpr (sizeof...(Args) > 0) {
    if constexpr (std::is_invocable_v<Function&, const Args&...>) {
      if (all.size() == sizeof...(Args)) return as_list(function(first...));
    }
  }
  if constexpr (takes_tensors<Function, Tensor, Args...>()) {
    if (all.size() > sizeof...(Args)) return spread(function, all, first..., all[sizeof...(Args)]);
  }
  fail("call", "the function does not take ", all.size(), " tensors");
}

// Braces fit only a parameter that is declared as a list, so an `auto` one gets a tensor.
template <class Function>
concept DeclaresList = requires(Function& function, const Tensor& tensor) { function({tensor, tensor}); };
template <class Function>
concept TakesOneByOne = !DeclaresList<Function> && takes_tensors<Function, Tensor>();

}  // namespace detail

// Any function that takes Tensors, or one to eight tensors, and returns a tensor, Tensors or a tuple of tensors.
class TensorFunction : public std::function<Tensors(const Tensors&)> {
 public:
  template <class Function>
    requires(!std::same_as<Function, TensorFunction> &&
             (detail::TakesOneByOne<Function> || std::invocable<Function&, const Tensors&>))
  TensorFunction(Function given)
      : function([given = std::move(given)](const Tensors& args) mutable {
          if constexpr (detail::TakesOneByOne<Function>) {
            return detail::spread(given, args);
          } else {
            return detail::as_list(given(args));
          }
        }) {}
};

}  // namespace weft
