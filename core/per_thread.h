#pragma once

#include <cxxabi.h>

#include <utility>

namespace weft {

// This thread's T. Unlike a thread_local T, it may be used by destructors that run after the thread's own, such as
// those of statics: they get a new one.
template <class T>
T& per_thread() {
  static thread_local constinit T* instance = nullptr;
  if (instance == nullptr) [[unlikely]] {
    instance = new T;
    // As the compiler registers a thread_local's destructor. The last argument keeps this library loaded until then.
    const auto destroy = +[](void*) { delete std::exchange(instance, nullptr); };
    abi::__cxa_thread_atexit(destroy, nullptr, reinterpret_cast<void*>(destroy));
  }
  return *instance;
}

}  // namespace weft
