#pragma once

#include <utility>

namespace weft {

// This thread's T. Unlike a thread_local T, it may be used by destructors that run after the thread's own, such as
// those of statics: they get a new one, which is never freed.
template <class T>
T& per_thread() {
  static thread_local constinit T* instance = nullptr;
  if (instance == nullptr) [[unlikely]] {
    static thread_local struct Owner {
      ~Owner() { delete std::exchange(instance, nullptr); }
    } owner;
    instance = new T;
  }
  return *instance;
}

}  // namespace weft
