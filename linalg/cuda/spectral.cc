// Eigenvalues and the SVD.

#include <limits>
#include <utility>

#include "weft/linalg/cuda/vendor.h"

namespace weft::linalg::cuda {
namespace {

cusolverEigMode_t job_of(const Signature& signature) {
  return signature.attributes[0] != 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

template <class T>
class Eigh final : public VendorCall {
 public:
  explicit Eigh(const Signature& signature)
      : VendorCall(signature),
        job_(job_of(signature)),
        per_call_(std::clamp<int64_t>(std::numeric_limits<int>::max() / elements_, 1, kMostMatrices)) {
    while (per_call_ > 1 && scratch_for(std::min(per_call_, a_.count)).device_bytes > kMostScratchBytes) per_call_ /= 2;
    in_parts([&](int64_t /*first*/, int count) { scratch_.cover(scratch_for(count)); }, per_call_);
    work_ = reserve(scratch_.device_bytes);
  }

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    std::vector<std::byte> host(scratch_.host_bytes);
    const auto solve_part = [&](int64_t first, int count) {
      call(cusolverDnXsyevd, cusolverDnXsyevBatched, count, cusolver, launch.operand<T>(1) + first * elements_,
           launch.operand<Real<T>>(2) + first * rows_, work_.in(launch), scratch_.device_bytes, host.data(),
           host.size(), launch.operand<int>(3) + first);
    };
    in_parts(solve_part, per_call_);
  }

 private:
  // XsyevBatched refuses batches of some 32,000, and wants far more scratch memory than the matrices take.
  static constexpr int64_t kMostMatrices = 16384;
  static constexpr size_t kMostScratchBytes = size_t{4} << 30;

  template <class Single, class Batched, class... Rest>
  void call(Single single, Batched batched, int64_t count, cusolverDnHandle_t cusolver, T* a, Real<T>* values,
            Rest... rest) const {
    // Both triangles are filled, and XsyevBatched has been reported to fail on the lower one in complex64.
    const cublasFillMode_t fill = count > 1 && type_ == CUDA_C_32F ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    const auto run = [&](auto routine, auto... batch) {
      return routine(cusolver, default_parameters(), job_, fill, rows_, type_, a, rows_, real_type_, values, type_,
                     rest..., batch...);
    };
    check(count == 1 ? run(single) : run(batched, count), "eigh");
  }

  Scratch scratch_for(int64_t count) const {
    Scratch scratch;
    call(cusolverDnXsyevd_bufferSize, cusolverDnXsyevBatched_bufferSize, count, cusolver_for_queries(), nullptr,
         nullptr, &scratch.device_bytes, &scratch.host_bytes);
    return scratch;
  }

  cusolverEigMode_t job_;
  int64_t per_call_;
  Scratch scratch_;
  Region work_;
};

// The settings of one Jacobi SVD. cuSOLVER writes to them, so threads cannot share them.
class Jacobi {
 public:
  explicit Jacobi(double tolerance) {
    gesvdjInfo_t made = nullptr;
    check(cusolverDnCreateGesvdjInfo(&made), "svd");
    info_.reset(made);
    check(cusolverDnXgesvdjSetTolerance(made, tolerance), "svd");
    check(cusolverDnXgesvdjSetMaxSweeps(made, kMostSweeps), "svd");
    check(cusolverDnXgesvdjSetSortEig(made, 1), "svd");
  }

  gesvdjInfo_t get() const { return info_.get(); }

 private:
  static constexpr int kMostSweeps = 100;

  std::unique_ptr<gesvdjInfo, decltype(&cusolverDnDestroyGesvdjInfo)> info_{nullptr, cusolverDnDestroyGesvdjInfo};
};

template <class T>
class SvdCall : public VendorCall {
 protected:
  // The operands from some matrix on. For a query they are null.
  struct Operands {
    T* a = nullptr;
    Real<T>* s = nullptr;
    T *u = nullptr, *v = nullptr;
    int* info = nullptr;
  };

  explicit SvdCall(const Signature& signature)
      : VendorCall(signature), job_(job_of(signature)), u_cols_(signature.outputs[2].sizes().back()) {}

  Operands operands_at(const Launch& launch, int64_t i) const {
    return {launch.operand<T>(1) + i * elements_, launch.operand<Real<T>>(2) + i * cols_,
            launch.operand<T>(3) + i * rows_ * u_cols_, launch.operand<T>(4) + i * cols_ * cols_,
            launch.operand<int>(5) + i};
  }

  static Jacobi jacobi() { return Jacobi(std::numeric_limits<Real<T>>::epsilon()); }

  cusolverEigMode_t job_;
  int64_t u_cols_;
};

template <class T>
class BatchedSvd final : public SvdCall<T> {
 public:
  explicit BatchedSvd(const Signature& signature) : SvdCall<T>(signature) {
    this->in_parts([&](int64_t /*first*/, int count) {
      int elements = 0;
      call(WEFT_FORM(cusolverDn, gesvdjBatched_bufferSize), this->cusolver_for_queries(), {}, count, &elements);
      work_elements_ = std::max(work_elements_, elements);
    });
    work_ = this->reserve(work_elements_ * sizeof(T));
  }

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    this->in_parts([&](int64_t first, int count) {
      const Operands at = this->operands_at(launch, first);
      call(WEFT_FORM(cusolverDn, gesvdjBatched), cusolver, at, count, work_.in<T>(launch), work_elements_, at.info);
    });
  }

 private:
  using typename SvdCall<T>::Operands;

  template <class Routine, class... Rest>
  void call(Routine routine, cusolverDnHandle_t cusolver, const Operands& at, int count, Rest... rest) const {
    const int m = this->rows_, n = this->cols_;
    check(routine(cusolver, this->job_, m, n, at.a, m, at.s, at.u, m, at.v, n, rest..., this->jacobi().get(), count),
          "svd");
  }

  int work_elements_ = 0;
  VendorCall::Region work_;
};

// The drivers that this follows have waited for the device already, at each of their steps.
bool has_succeeded(const int* info, Stream stream) {
  int value = 0;
  weft::cuda::check(cudaMemcpyAsync(&value, info, sizeof value, cudaMemcpyDeviceToHost, weft::cuda::native(stream)),
                    "svd");
  weft::cuda::check(cudaStreamSynchronize(weft::cuda::native(stream)), "svd");
  return value == 0;
}

// Tries a fast driver on a copy of each matrix: Jacobi, or for larger ones the polar decomposition. If the first does
// not converge, or the second has to perturb a singular matrix, the slow and sure QR iteration takes over.
template <class T>
class Svd final : public SvdCall<T> {
 public:
  explicit Svd(const Signature& signature) : SvdCall<T>(signature), is_thin_(this->u_cols_ < rows_ || rows_ == cols_) {
    const Cusolver cusolver = this->cusolver_for_queries();
    Scratch fast;
    if (uses_polar()) {
      call_polar(cusolverDnXgesvdp_bufferSize, cusolver, {}, &fast.device_bytes, &fast.host_bytes);
    } else {
      call_jacobi(WEFT_FORM(cusolverDn, gesvdj_bufferSize), cusolver, {}, &jacobi_elements_, this->jacobi().get());
      fast.device_bytes = jacobi_elements_ * sizeof(T);
    }
    call_qr(cusolverDnXgesvd_bufferSize, cusolver, {}, &scratch_.device_bytes, &scratch_.host_bytes);
    scratch_.cover(fast);
    work_ = this->reserve(scratch_.device_bytes);
    spare_ = this->reserve(this->elements_ * sizeof(T));
  }

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    std::vector<std::byte> host(scratch_.host_bytes);
    for (int64_t i = 0; i < this->a_.count; ++i) {
      const Operands at = this->operands_at(launch, i);
      if (!try_fast_driver(launch, cusolver, at, host)) iterate_qr(launch, cusolver, at, host);
    }
  }

 private:
  using typename SvdCall<T>::Operands;
  using VendorCall::rows_, VendorCall::cols_, VendorCall::type_, VendorCall::real_type_, SvdCall<T>::job_;

  bool uses_polar() const { return cols_ >= 256; }

  bool try_fast_driver(const Launch& launch, cusolverDnHandle_t cusolver, Operands at,
                       std::span<std::byte> host) const {
    const T* original = std::exchange(at.a, spare_.in<T>(launch));
    weft::cuda::check(cudaMemcpyAsync(at.a, original, this->elements_ * sizeof(T), cudaMemcpyDeviceToDevice,
                                      weft::cuda::native(launch.stream)),
                      "svd");
    if (uses_polar()) {
      double perturbation = 0;
      call_polar(cusolverDnXgesvdp, cusolver, at, work_.in(launch), scratch_.device_bytes, host.data(), host.size(),
                 at.info, &perturbation);
      return perturbation == 0 && has_succeeded(at.info, launch.stream);
    }
    call_jacobi(WEFT_FORM(cusolverDn, gesvdj), cusolver, at, work_.in<T>(launch), jacobi_elements_, at.info,
                this->jacobi().get());
    return has_succeeded(at.info, launch.stream);
  }

  void iterate_qr(const Launch& launch, cusolverDnHandle_t cusolver, Operands at, std::span<std::byte> host) const {
    // This driver gives V^H.
    T* v = std::exchange(at.v, spare_.in<T>(launch));
    call_qr(cusolverDnXgesvd, cusolver, at, work_.in(launch), scratch_.device_bytes, host.data(), host.size(), at.info);
    if (job_ == CUSOLVER_EIG_MODE_NOVECTOR) return;
    const T one{1}, zero{0};
    check(WEFT_FORM(cublas, geam)(Cublas(launch.stream), CUBLAS_OP_C, CUBLAS_OP_C, cols_, cols_, &one, at.v, cols_,
                                  &zero, at.v, cols_, v, cols_),
          "svd");
  }

  // Each routine and its query of the workspace start with the same arguments.
  template <class Routine, class... Rest>
  void call_jacobi(Routine routine, cusolverDnHandle_t cusolver, const Operands& at, Rest... rest) const {
    check(routine(cusolver, job_, is_thin_, rows_, cols_, at.a, rows_, at.s, at.u, rows_, at.v, cols_, rest...), "svd");
  }

  template <class Routine, class... Rest>
  void call_polar(Routine routine, cusolverDnHandle_t cusolver, const Operands& at, Rest... rest) const {
    check(routine(cusolver, default_parameters(), job_, is_thin_, rows_, cols_, type_, at.a, rows_, real_type_, at.s,
                  type_, at.u, rows_, type_, at.v, cols_, type_, rest...),
          "svd");
  }

  template <class Routine, class... Rest>
  void call_qr(Routine routine, cusolverDnHandle_t cusolver, const Operands& at, Rest... rest) const {
    const signed char wanted = is_thin_ ? 'S' : 'A', job = job_ == CUSOLVER_EIG_MODE_VECTOR ? wanted : 'N';
    check(routine(cusolver, default_parameters(), job, job, rows_, cols_, type_, at.a, rows_, real_type_, at.s, type_,
                  at.u, rows_, type_, at.v, cols_, type_, rest...),
          "svd");
  }

  bool is_thin_;
  int jacobi_elements_ = 0;
  Scratch scratch_;
  VendorCall::Region work_, spare_;
};

}  // namespace

std::unique_ptr<Executable> prepare_eigh(const Signature& signature) { return prepare_typed<Eigh>(signature); }

std::unique_ptr<Executable> prepare_svd(const Signature& signature) {
  const bool is_batched = Matrices(signature.inputs[0].layout).rows <= kMostBatchedSvdRows;
  return is_batched ? prepare_typed<BatchedSvd>(signature) : prepare_typed<Svd>(signature);
}

}  // namespace weft::linalg::cuda
