#pragma once

// Tensors to and from the row-major runs of elements that follow a format's header.

#include <string>
#include <vector>

#include "weft/core/tensor.h"
#include "weft/io/element_type.h"
#include "weft/io/file.h"
#include "weft/io/load_options.h"

namespace weft::io {

struct StoredTensor {
  // How errors refer to it, such as `tensor "bias"`.
  std::string label;
  const ElementType* type;
  Shape sizes;
  // From the start of the file.
  uint64_t offset = 0;
  bool is_big_endian = false;

  uint64_t bytes() const { return sizes.product() * type->bytes; }
};

// The shape that a header gives, unless no tensor can have it.
Shape checked_shape(const File& file, const std::string& label, const std::vector<uint64_t>& sizes);

// CPU tensors, in the order given. The caller has checked that the file holds them.
std::vector<Tensor> read_tensors(const InputFile& file, const std::vector<StoredTensor>& stored, LoadOptions options);

// Appends the logical values of any view on any device, with little extra memory.
void write_tensor(OutputFile& file, const Tensor& tensor);

}  // namespace weft::io
