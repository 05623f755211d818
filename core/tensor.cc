#include "weft/core/tensor.h"

#include "weft/core/allocator.h"
#include "weft/core/error.h"
#include "weft/core/instruction.h"
#include "weft/core/storage.h"
#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"

namespace weft {

void Tensor::undefined() { fail("Tensor", "the tensor is undefined"); }

int64_t Tensor::size(int64_t dim) const { return sizes()[existing_dim("size", *this, dim)]; }

int64_t Tensor::stride(int64_t dim) const { return strides()[existing_dim("stride", *this, dim)]; }

void* Tensor::data_ptr() const {
  flush();
  return address_of(*this, Stream::current(device()));
}

void* Tensor::typed_data(DType expected, bool is_const) const {
  if (dtype() != expected) fail("data", "asked for ", expected, " elements of a ", dtype(), " tensor");
  if (!is_const) check_not_read_only("data", *this);
  return data_ptr();
}

size_t Tensor::count_for_host(size_t item_bytes) const {
  check_defined("to_vector", *this);
  if (exceeds_the_machine(numel() * item_bytes))
    fail("to_vector", "out of memory on ", kCpu, ": shape ", sizes(), " takes ", numel() * item_bytes, " bytes");
  return numel();
}

Scalar Tensor::item() const {
  check_defined("item", *this);
  if (numel() != 1) fail("item", "expected one element, but the shape is ", sizes());
  std::array<std::byte, itemsize(kComplex128)> element{};
  read_bytes(*this, element.data());
  return Scalar::read(dtype(), element.data());
}

}  // namespace weft
