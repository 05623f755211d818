#pragma once

#include <cxxabi.h>

#include <utility>

extern "C" void* __dso_handle;  // NOLINT: the linker's name for this library

namespace weft {

// This thread's T. Unlike a thread_local T, it may be used by destructors that run after the thread's own, such as
// those of statics: they get a new one.
template <class T>
T& per_thread() {
  static thread_local constinit T* instance = nullptr;
  if (instance == nullptr) [[unlikely]] {
    instance = new T;
    // As the compiler registers a thread_local's destructor, but for each new instance.
    abi::__cxa_thread_atexit([](void*) { delete std::exchange(instance, nullptr); }, nullptr, &__dso_handle);
  }
  return *instance;
}

}  // namespace weft
