#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <vector>

namespace weft {

// A read-only span that a braced list converts to. For parameters only: it does not keep the list alive.
template <class T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;
  constexpr List(std::span<const T> items) : std::span<const T>(items) {}
  constexpr List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

}  // namespace weft
