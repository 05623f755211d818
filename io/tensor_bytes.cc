#include "weft/io/tensor_bytes.h"

#include <bit>

#include "weft/core/instruction.h"
#include "weft/core/tensor_factory.h"
#include "weft/core/transfer.h"
#include "weft/kernels/cpu/parallel.h"
#include "weft/ops/views.h"

namespace weft::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kStorageAlignment = 16;
constexpr uint64_t kMostStagedBytes = 32 << 20;

bool needs_decoding(const StoredTensor& stored) { return stored.type->convert != nullptr || stored.is_big_endian; }

bool can_be_mapped(const StoredTensor& stored) {
  return !needs_decoding(stored) && stored.bytes() > 0 && stored.offset % stored.type->bytes == 0;
}

// Each tensor gets a storage of its own, so that writing to one does not look like a write to the others.
Tensor view_of(const std::shared_ptr<std::byte>& mapping, const StoredTensor& stored) {
  const uint64_t lead = stored.offset % kStorageAlignment;
  auto storage = std::make_shared<Storage>(mapping.get() + stored.offset - lead, lead + stored.bytes(), mapping);
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), stored.sizes, contiguous_strides(stored.sizes),
                                             lead / stored.type->bytes, stored.type->dtype, kCpu));
}

struct Copy {
  uint64_t offset, bytes;
  std::byte* to;
};

// Each thread takes an equal share of the bytes, whatever the tensors' sizes. Copying out of a mapping instead would
// crash if the file shrank meanwhile.
void copy_in_parallel(const InputFile& file, const std::vector<Copy>& copies) {
  int64_t total = 0;
  for (const Copy& copy : copies) total += copy.bytes;
  kernels::cpu::parallel_for(total, 1, [&](uint64_t first, uint64_t last) {
    uint64_t start = 0;
    for (const Copy& copy : copies) {
      const uint64_t from = std::max(first, start), until = std::min(last, start + copy.bytes);
      if (from < until) file.read(copy.offset + from - start, until - from, copy.to + (from - start));
      start += copy.bytes;
    }
  });
}

Tensor decoded(const File& file, const StoredTensor& stored, const Tensor& raw) {
  const ElementType& type = *stored.type;
  auto* bytes = static_cast<std::byte*>(raw.data_ptr());
  if (stored.is_big_endian) {
    const int width = is_complex(type.dtype) ? type.bytes / 2 : type.bytes;
    for (uint64_t at = 0; at < stored.bytes(); at += width) std::reverse(bytes + at, bytes + at + width);
  }
  if (type.convert == nullptr) return raw;
  Tensor result = allocate(file.op(), stored.sizes, type.dtype, kCpu);
  if (!type.convert(bytes, result.data_ptr(), result.numel()))
    file.refuse(stored.label, " has a value that ", type.dtype, ", the nearest of Weft's dtypes, cannot hold exactly");
  return result;
}

}  // namespace

Shape checked_shape(const File& file, const std::string& label, const std::vector<uint64_t>& sizes) {
  try {
    Shape shape;
    for (const uint64_t size : sizes) shape.push_back(static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX)));
    check_sizes("shape", shape);
    return shape;
  } catch (const Error& error) {
    file.refuse(label, ": ", error.what());
  }
}

std::vector<Tensor> read_tensors(const InputFile& file, const std::vector<StoredTensor>& stored, LoadOptions options) {
  const std::shared_ptr<std::byte> mapping = options.mmap ? file.map() : nullptr;
  std::vector<Tensor> tensors;
  std::vector<Copy> copies;
  for (const StoredTensor& one : stored) {
    if (mapping != nullptr && can_be_mapped(one)) {
      tensors.push_back(view_of(mapping, one));
      continue;
    }
    tensors.push_back(one.type->convert == nullptr
                          ? allocate(file.op(), one.sizes, one.type->dtype, kCpu)
                          : allocate(file.op(), {static_cast<int64_t>(one.bytes())}, kUInt8, kCpu));
    copies.push_back({one.offset, one.bytes(), static_cast<std::byte*>(tensors.back().data_ptr())});
  }
  copy_in_parallel(file, copies);
  file.check_unchanged();
  for (size_t i = 0; i < stored.size(); ++i) {
    if (needs_decoding(stored[i])) tensors[i] = decoded(file, stored[i], tensors[i]);
  }
  return tensors;
}

void write_tensor(OutputFile& file, const Tensor& tensor) {
  const Tensor values = tensor.detach();
  if (bytes_of(values) <= kMostStagedBytes || (values.device().is_cpu() && values.is_contiguous())) {
    const Tensor packed = values.contiguous().cpu();
    file.append({static_cast<const char*>(packed.data_ptr()), bytes_of(packed)});
  } else if (values.size(0) == 1) {
    write_tensor(file, values[0]);
  } else {
    for (const Tensor& half : chunk(values, 2)) write_tensor(file, half);
  }
}

}  // namespace weft::io
