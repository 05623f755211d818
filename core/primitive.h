#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/device.h"
#include "weft/core/dtype.h"
#include "weft/core/layout.h"
#include "weft/core/scalar.h"
#include "weft/core/settings.h"
#include "weft/core/stream.h"

namespace weft {

// All that a kernel may know of a tensor before it is launched.
struct OperandSpec {
  // False for an optional operand that was left out.
  bool defined = false;
  DType dtype = kFloat32;
  // The offset is 0, and dimensions of size 1 have stride 0.
  Layout layout;
  // The first element's address is a multiple of this many bytes, at most kMaxAlignment.
  int alignment = 0;

  const Shape& sizes() const { return layout.sizes; }
  const Shape& strides() const { return layout.strides; }
};

// In bytes: the widest load that a kernel makes.
inline constexpr int kMaxAlignment = 16;

// An instruction without its addresses and scalar values. Equal signatures share one Executable.
struct Signature {
  Device device;
  std::vector<OperandSpec> inputs;
  std::vector<OperandSpec> outputs;
  std::vector<int64_t> attributes;
  Settings settings;
  // Whether it is for a plan, which will run often enough to repay timing its choices.
  bool is_planned = false;
};

// What changes between two runs of an Executable.
struct Launch {
  // The first element of each input, then of each output.
  std::span<void* const> data;
  std::span<const Scalar> scalars;
  void* workspace;
  Stream stream;
  // Executable::counter_bytes() of zeros, which the launch leaves zero; or null, to share the stream's.
  void* counters = nullptr;

  // Entry `position` of `data`. T is not checked.
  template <class T>
  T* operand(size_t position) const {
    return static_cast<T*>(data[position]);
  }
};

// A kernel or a library plan, chosen for one signature. Threads share it.
class Executable {
 public:
  virtual ~Executable() = default;

  // Who does the work: "weft", "cublaslt", "cudnn", "cusolver", "onednn", "eigen", "nccl", "mpi" or "user".
  virtual std::string_view backend() const { return "weft"; }
  // How much scratch memory, and how much zeroed memory, each Launch must bring.
  virtual size_t workspace_bytes() const { return 0; }
  virtual size_t counter_bytes() const { return 0; }
  // The text of generated GPU kernels.
  virtual std::string source() const { return {}; }
  // Queues the work. It neither allocates device memory nor waits for the device.
  virtual void launch(const Launch& launch) const = 0;
};

// An Executable of Weft's own that calls function(launch), and needs no workspace.
template <class Function>
std::unique_ptr<Executable> executable_from(Function function) {
  struct Calling final : Executable {
    explicit Calling(Function&& function) : function(std::move(function)) {}
    void launch(const Launch& launch) const override { function(launch); }
    Function function;
  };
  return std::make_unique<Calling>(std::move(function));
}

// A kind of instruction. Primitives are constants with static lifetime, and are told apart by address.
class Primitive {
 public:
  explicit constexpr Primitive(const char* name) : name_(name) {}

  const char* name() const { return name_; }
  // Chooses the kernel. It may be slow, because the result is cached.
  virtual std::unique_ptr<Executable> prepare(const Signature& signature) const = 0;

 protected:
  ~Primitive() = default;

 private:
  const char* name_;
};

// A primitive that is prepared by one function on the CPU and by another on a GPU.
class PerDevice final : public Primitive {
 public:
  using Prepare = std::unique_ptr<Executable> (*)(const Signature&);

  constexpr PerDevice(const char* name, Prepare cpu, Prepare cuda) : Primitive(name), cpu_(cpu), cuda_(cuda) {}

  std::unique_ptr<Executable> prepare(const Signature& signature) const override {
    return (signature.device.is_cpu() ? cpu_ : cuda_)(signature);
  }

 private:
  Prepare cpu_, cuda_;
};

// Names a function that a CPU-only build lacks, where no tensor can be on a GPU to call it.
#if WEFT_CUDA
#define WEFT_IF_CUDA(function) function
#else
#define WEFT_IF_CUDA(function) static_cast<decltype(&function)>(nullptr)  // NOLINT(bugprone-macro-parentheses)
#endif

}  // namespace weft
