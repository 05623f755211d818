#pragma once

#include <string>

#include "weft/core/tensor.h"
#include "weft/io/load_options.h"

namespace weft::io {

// Reads an array of numbers that numpy.save wrote, as a CPU tensor. Types that Weft lacks are widened without loss,
// such as int16 to int32. An array in Fortran order keeps its column-major strides.
Tensor load_npy(const std::string& path, LoadOptions options = {});

// Writes the values of any view on any device, and replaces the file whole or not at all. NumPy has no bfloat16, so
// that is written as float32.
void save_npy(const std::string& path, const Tensor& tensor);

}  // namespace weft::io
