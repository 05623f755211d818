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

template <class Function, class... Args>
constexpr size_t count_parameters() {
  constexpr size_t kMost = 8;
  if constexpr (sizeof...(Args) > kMost) {
    return 0;
  } else if constexpr (std::is_invocable_v<Function&, Args...>) {
    return sizeof...(Args);
  } else {
    return count_parameters<Function, const Tensor&, Args...>();
  }
}

// How many tensors the function takes one by one; 0 if it cannot be called so.
template <class Function>
inline constexpr size_t kParameterCount = count_parameters<Function, const Tensor&>();

}  // namespace detail

// Any function that takes Tensors, or one to eight tensors, and returns a tensor or Tensors.
class TensorFunction : public std::function<Tensors(const Tensors&)> {
 public:
  template <class Function>
    requires(!std::same_as<Function, TensorFunction> && std::invocable<Function&, const Tensors&>)
  TensorFunction(Function given)
      : function([given = std::move(given)](const Tensors& args) mutable { return Tensors{given(args)}; }) {}

  template <class Function>
    requires(!std::invocable<Function&, const Tensors&> && detail::kParameterCount<Function> > 0)
  TensorFunction(Function given)
      : function([given = std::move(given)](const Tensors& args) mutable {
          constexpr size_t kCount = detail::kParameterCount<Function>;
          if (args.size() != kCount) fail("call", "a function of ", kCount, " tensors was given ", args.size());
          return [&]<size_t... kPosition>(std::index_sequence<kPosition...>) {
            return Tensors{given(args[kPosition]...)};
          }(std::make_index_sequence<kCount>());
        }) {}
};

}  // namespace weft
