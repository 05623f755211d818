#pragma once

#include <version>

#if __cplusplus < 202302L
#error "Weft needs C++23: compile with -std=c++23"
#endif

#if _GLIBCXX_RELEASE < 16
#error "Weft needs GCC 16 or later, or Clang with that GCC's libstdc++"
#endif
