#pragma once

// What the calls of cuSOLVER and cuBLAS share.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <tuple>

#include "weft/core/cuda/runtime.h"
#include "weft/linalg/backends.h"

namespace weft::linalg::cuda {

void check(cusolverStatus_t status, std::string_view op);
void check(cublasStatus_t status, std::string_view op);

struct CusolverHandle {
  explicit CusolverHandle(Stream /*stream*/) { check(cusolverDnCreate(&handle), "linalg"); }
  void set_stream(Stream stream) const { check(cusolverDnSetStream(handle, weft::cuda::native(stream)), "linalg"); }

  cusolverDnHandle_t handle = nullptr;
  std::mutex mutex;
};

// Its math mode stays the default, which has no TF32.
struct CublasHandle {
  explicit CublasHandle(Stream /*stream*/) { check(cublasCreate(&handle), "linalg"); }
  void set_stream(Stream stream) const { check(cublasSetStream(handle, weft::cuda::native(stream)), "linalg"); }

  cublasHandle_t handle = nullptr;
  std::mutex mutex;
};

using Cusolver = weft::cuda::Borrowed<CusolverHandle>;
using Cublas = weft::cuda::Borrowed<CublasHandle>;

// For cuSOLVER's 64-bit interface.
cusolverDnParams_t default_parameters();

// What a call of that interface needs.
struct Scratch {
  void cover(const Scratch& other) {
    device_bytes = std::max(device_bytes, other.device_bytes);
    host_bytes = std::max(host_bytes, other.host_bytes);
  }

  size_t device_bytes = 0, host_bytes = 0;
};

// The one of a routine's S, D, C and Z forms that takes elements of type T.
template <class T, class... Forms>
constexpr auto form_for(Forms... forms) {
  constexpr size_t kPrecision = std::is_same_v<T, double> || std::is_same_v<T, cuDoubleComplex> ? 1 : 0;
  return std::get<kPrecision + (std::is_floating_point_v<T> ? 0 : 2)>(std::tuple(forms...));
}

#define WEFT_FORM(prefix, name) form_for<T>(prefix##S##name, prefix##D##name, prefix##C##name, prefix##Z##name)

template <class T>
using Real = decltype(form_for<T>(float(), double(), float(), double()));

// Routine<T> for the first input's elements.
template <template <class> class Routine>
std::unique_ptr<Executable> prepare_typed(const Signature& signature) {
  switch (signature.inputs[0].dtype) {
    case kFloat32: return std::make_unique<Routine<float>>(signature);
    case kFloat64: return std::make_unique<Routine<double>>(signature);
    case kComplex64: return std::make_unique<Routine<cuComplex>>(signature);
    default: return std::make_unique<Routine<cuDoubleComplex>>(signature);
  }
}

// A call on the matrices of the first input.
class VendorCall : public Executable {
 public:
  // This keeps plans out of CUDA graphs. cuBLAS needs that too: its handle has scratch memory that branches would
  // share.
  std::string_view backend() const final { return "cusolver"; }
  size_t workspace_bytes() const final { return workspace_bytes_; }

 protected:
  // A part of the workspace.
  struct Region {
    template <class T = void>
    T* in(const Launch& launch) const {
      return reinterpret_cast<T*>(static_cast<std::byte*>(launch.workspace) + offset);
    }

    size_t offset = 0;
  };

  // The address of each of an operand's matrices or vectors, which batched routines want in the device's memory.
  struct AddressTable {
    template <class T>
    T** write(const Launch& launch, size_t operand) const {
      fill(launch, operand);
      return region.in<T*>(launch);
    }
    void fill(const Launch& launch, size_t operand) const;

    Region region;
    std::unique_ptr<Executable> kernel;
  };

  explicit VendorCall(const Signature& signature);

  Region reserve(size_t bytes);
  // The last `item_rank` dimensions of the operand make one item.
  AddressTable reserve_addresses(const OperandSpec& operand, int item_rank = 2);

  // Calls call(first, count) on nearly equal parts of the batch, of at most `most` matrices.
  template <class Call>
  void in_parts(const Call& call, int64_t most = kMostPerCall) const {
    const int64_t parts = (a_.count + most - 1) / most, size = (a_.count + parts - 1) / parts;
    for (int64_t first = 0; first < a_.count; first += size)
      call(first, static_cast<int>(std::min(size, a_.count - first)));
  }

  Cusolver cusolver_for_queries() const { return Cusolver(Stream::current(device_)); }

  // Batched routines may put the batch along a grid dimension that ends here.
  static constexpr int64_t kMostPerCall = 65535;

  Device device_;
  Matrices a_;
  int rows_, cols_;
  int64_t elements_;
  cudaDataType type_, real_type_;

 private:
  size_t workspace_bytes_ = 0;
};

}  // namespace weft::linalg::cuda
