#include <cusolverDn.h>

#include "weft/core/cuda/runtime.h"
#include "weft/linalg/lu_backends.h"

namespace weft::linalg::cuda {
namespace {

void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) fail("lu_factor", "cuSOLVER failed with status ", static_cast<int>(status));
}

struct Handle {
  explicit Handle(Stream /*stream*/) { check(cusolverDnCreate(&handle)); }
  void set_stream(Stream stream) const { check(cusolverDnSetStream(handle, weft::cuda::native(stream))); }

  cusolverDnHandle_t handle = nullptr;
  std::mutex mutex;
};

using Cusolver = weft::cuda::Borrowed<Handle>;

template <class T, auto kWorkspaceSize, auto kFactor>
class CusolverLu final : public Executable {
 public:
  explicit CusolverLu(const Signature& signature)
      : n_(static_cast<int>(signature.inputs[0].sizes().back())), count_(signature.outputs[2].sizes().product()) {
    check(kWorkspaceSize(Cusolver(Stream::current(signature.device)), n_, n_, nullptr, n_, &workspace_elements_));
  }

  std::string_view backend() const override { return "cusolver"; }
  size_t workspace_bytes() const override { return workspace_elements_ * sizeof(T); }

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    for (int64_t i = 0; i < count_; ++i) {
      check(kFactor(cusolver, n_, n_, launch.operand<T>(1) + i * n_ * n_, n_, static_cast<T*>(launch.workspace),
                    launch.operand<int>(2) + i * n_, launch.operand<int>(3) + i));
    }
  }

 private:
  int n_;
  int64_t count_;
  int workspace_elements_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepare_cusolver_lu(const Signature& signature) {
  switch (signature.inputs[0].dtype) {
    case kFloat32: return std::make_unique<CusolverLu<float, cusolverDnSgetrf_bufferSize, cusolverDnSgetrf>>(signature);
    case kFloat64:
      return std::make_unique<CusolverLu<double, cusolverDnDgetrf_bufferSize, cusolverDnDgetrf>>(signature);
    case kComplex64:
      return std::make_unique<CusolverLu<cuComplex, cusolverDnCgetrf_bufferSize, cusolverDnCgetrf>>(signature);
    default:
      return std::make_unique<CusolverLu<cuDoubleComplex, cusolverDnZgetrf_bufferSize, cusolverDnZgetrf>>(signature);
  }
}

}  // namespace weft::linalg::cuda
