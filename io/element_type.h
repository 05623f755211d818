#pragma once

// The element types that files hold, and the dtypes in which Weft holds them.

#include <string_view>

#include "weft/core/dtype.h"

namespace weft::io {

struct ElementType {
  // Empty where the format lacks the type. NumPy's is without its byte order.
  std::string_view safetensors_name, numpy_name;
  int bytes;
  DType dtype;
  // Converts `count` little-endian elements to `dtype`, and says whether all kept their value. Null where the bytes
  // are already that.
  bool (*convert)(const void* from, void* to, int64_t count) = nullptr;
};

// The type with this name in a format, or null: find_element_type(&ElementType::numpy_name, "f4").
const ElementType* find_element_type(std::string_view ElementType::* format, std::string_view name);

// The type that stores `dtype` as it is in memory.
const ElementType& element_type_of(DType dtype);

}  // namespace weft::io
