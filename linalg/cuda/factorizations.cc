// LU, Cholesky, QR and triangular solves.

#include "weft/linalg/cuda/vendor.h"

namespace weft::linalg::cuda {
namespace {

template <class T>
class Lu final : public VendorCall {
 public:
  explicit Lu(const Signature& signature) : VendorCall(signature) {
    int elements = 0;
    check(WEFT_FORM(cusolverDn, getrf_bufferSize)(cusolver_for_queries(), rows_, cols_, nullptr, rows_, &elements),
          kOp);
    work_ = reserve(elements * sizeof(T));
  }

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    int* pivots = launch.operand<int>(2);
    for (int64_t i = 0; i < a_.count; ++i) {
      check(WEFT_FORM(cusolverDn, getrf)(
                cusolver, rows_, cols_, launch.operand<T>(1) + i * elements_, rows_, work_.in<T>(launch),
                pivots == nullptr ? nullptr : pivots + i * std::min(rows_, cols_), launch.operand<int>(3) + i),
            kOp);
    }
  }

 private:
  static constexpr const char* kOp = "lu_factor";

  Region work_;
};

// cuBLAS sees a row-major x transposed, and so solves x^T A^T = b^T, unless x is a single column.
template <class T>
class Triangular final : public VendorCall {
 public:
  explicit Triangular(const Signature& signature)
      : VendorCall(signature),
        sides_(static_cast<int>(signature.outputs[0].sizes().back())),
        side_(sides_ == 1 || signature.outputs[0].strides().back() != 1 ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT),
        fill_((signature.attributes[0] != 0) != a_.is_row_major ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER),
        operation_((side_ == CUBLAS_SIDE_LEFT) == a_.is_row_major ? CUBLAS_OP_T : CUBLAS_OP_N),
        diagonal_(signature.attributes[1] != 0 ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT),
        is_batched_(a_.count > (rows_ < 64 ? 1 : 8)) {
    if (!is_batched_) return;
    triangles_ = reserve_addresses(signature.inputs[0]);
    solutions_ = reserve_addresses(signature.outputs[0]);
  }

  void launch(const Launch& launch) const override {
    const Cublas cublas(launch.stream);
    const T one{1};
    const int down = side_ == CUBLAS_SIDE_LEFT ? rows_ : sides_, across = side_ == CUBLAS_SIDE_LEFT ? sides_ : rows_;
    const auto solve = [&](auto routine, auto a, auto x, auto... count) {
      check(routine(cublas, side_, fill_, operation_, diagonal_, down, across, &one, a, static_cast<int>(a_.leading), x,
                    down, count...),
            "solve_triangular");
    };
    if (is_batched_) {
      T **a = triangles_.write<T>(launch, 0), **x = solutions_.write<T>(launch, 2);
      return in_parts(
          [&](int64_t first, int count) { solve(WEFT_FORM(cublas, trsmBatched), a + first, x + first, count); });
    }
    for (int64_t i = 0; i < a_.count; ++i)
      solve(WEFT_FORM(cublas, trsm), launch.operand<T>(0) + a_.offset(i), launch.operand<T>(2) + i * rows_ * sides_);
  }

 private:
  int sides_;
  cublasSideMode_t side_;
  cublasFillMode_t fill_;
  cublasOperation_t operation_;
  cublasDiagType_t diagonal_;
  bool is_batched_;
  AddressTable triangles_, solutions_;
};

template <class T>
class BatchedCholesky final : public VendorCall {
 public:
  explicit BatchedCholesky(const Signature& signature)
      : VendorCall(signature), matrices_(reserve_addresses(signature.outputs[0])) {}

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    T** matrices = matrices_.write<T>(launch, 1);
    in_parts([&](int64_t first, int count) {
      check(WEFT_FORM(cusolverDn, potrfBatched)(cusolver, CUBLAS_FILL_MODE_LOWER, rows_, matrices + first, rows_,
                                                launch.operand<int>(2) + first, count),
            "cholesky");
    });
  }

 private:
  AddressTable matrices_;
};

// For one matrix.
template <class T>
class Cholesky final : public VendorCall {
 public:
  explicit Cholesky(const Signature& signature) : VendorCall(signature) {
    check(cusolverDnXpotrf_bufferSize(cusolver_for_queries(), default_parameters(), CUBLAS_FILL_MODE_LOWER, rows_,
                                      type_, nullptr, rows_, type_, &scratch_.device_bytes, &scratch_.host_bytes),
          "cholesky");
    work_ = reserve(scratch_.device_bytes);
  }

  void launch(const Launch& launch) const override {
    std::vector<std::byte> host(scratch_.host_bytes);
    check(cusolverDnXpotrf(Cusolver(launch.stream), default_parameters(), CUBLAS_FILL_MODE_LOWER, rows_, type_,
                           launch.operand<T>(1), rows_, type_, work_.in(launch), scratch_.device_bytes, host.data(),
                           host.size(), launch.operand<int>(2)),
          "cholesky");
  }

 private:
  Scratch scratch_;
  Region work_;
};

template <class T>
class BatchedReflectors final : public VendorCall {
 public:
  explicit BatchedReflectors(const Signature& signature)
      : VendorCall(signature),
        matrices_(reserve_addresses(signature.outputs[0])),
        weights_(reserve_addresses(signature.outputs[1], 1)) {}

  void launch(const Launch& launch) const override {
    const Cublas cublas(launch.stream);
    T **matrices = matrices_.write<T>(launch, 1), **weights = weights_.write<T>(launch, 2);
    in_parts([&](int64_t first, int count) {
      int bad_argument = 0;
      check(WEFT_FORM(cublas, geqrfBatched)(cublas, rows_, cols_, matrices + first, rows_, weights + first,
                                            &bad_argument, count),
            "qr");
      if (bad_argument != 0) fail("qr", "cuBLAS refused argument ", -bad_argument);
    });
  }

 private:
  AddressTable matrices_, weights_;
};

template <class T>
class Reflectors final : public VendorCall {
 public:
  explicit Reflectors(const Signature& signature) : VendorCall(signature), info_(reserve(sizeof(int))) {
    check(cusolverDnXgeqrf_bufferSize(cusolver_for_queries(), default_parameters(), rows_, cols_, type_, nullptr, rows_,
                                      type_, nullptr, type_, &scratch_.device_bytes, &scratch_.host_bytes),
          "qr");
    work_ = reserve(scratch_.device_bytes);
  }

  void launch(const Launch& launch) const override {
    const Cusolver cusolver(launch.stream);
    std::vector<std::byte> host(scratch_.host_bytes);
    for (int64_t i = 0; i < a_.count; ++i) {
      check(cusolverDnXgeqrf(cusolver, default_parameters(), rows_, cols_, type_, launch.operand<T>(1) + i * elements_,
                             rows_, type_, launch.operand<T>(2) + i * std::min(rows_, cols_), type_, work_.in(launch),
                             scratch_.device_bytes, host.data(), host.size(), info_.in<int>(launch)),
            "qr");
    }
  }

 private:
  Scratch scratch_;
  Region info_, work_;
};

}  // namespace

std::unique_ptr<Executable> prepare_lu(const Signature& signature) { return prepare_typed<Lu>(signature); }

std::unique_ptr<Executable> prepare_triangular(const Signature& signature) {
  return prepare_typed<Triangular>(signature);
}

std::unique_ptr<Executable> prepare_cholesky(const Signature& signature) {
  const bool is_batched = Matrices(signature.inputs[0].layout).count > 1;
  return is_batched ? prepare_typed<BatchedCholesky>(signature) : prepare_typed<Cholesky>(signature);
}

std::unique_ptr<Executable> prepare_reflectors(const Signature& signature) {
  const Matrices a(signature.inputs[0].layout);
  const bool is_batched = a.rows <= 256 && a.count >= std::max<int64_t>(2, a.rows / 16);
  return is_batched ? prepare_typed<BatchedReflectors>(signature) : prepare_typed<Reflectors>(signature);
}

}  // namespace weft::linalg::cuda
