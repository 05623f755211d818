#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

#include "weft/core/error.h"
#include "weft/core/primitive.h"
#include "weft/kernels/cpu/parallel.h"

namespace weft::kernels::cpu {

const dnnl::engine& onednn_engine();

// For float32 or bfloat16.
dnnl::memory::desc describe(DType dtype, const Shape& sizes, const Shape& strides);
// The same elements, in a layout for the primitive to choose.
dnnl::memory::desc in_any_layout(const dnnl::memory::desc& given);

// Primitives made with these take their scratch memory from the workspace, so threads can share them.
dnnl::primitive_attr shared_attributes();

// A oneDNN primitive, with a reorder for each operand that it wants in a layout of its own.
class OnednnExecutable final : public Executable {
 public:
  struct Argument {
    // Such as DNNL_ARG_SRC.
    int role;
    // The position in Launch::data.
    size_t operand;
    dnnl::memory::desc layout;
  };

  // The last argument is the output.
  OnednnExecutable(const dnnl::primitive_desc& description, const std::vector<Argument>& arguments);

  std::string_view backend() const override { return "onednn"; }
  size_t workspace_bytes() const override { return workspace_bytes_; }
  void launch(const Launch& launch) const override;

 private:
  struct Binding {
    Argument given;
    dnnl::memory::desc wanted;
    dnnl::reorder reorder;
    size_t staging = 0;
  };

  dnnl::primitive primitive_;
  dnnl::memory::desc scratch_;
  std::vector<Binding> bindings_;
  size_t workspace_bytes_ = 0;
  // The scratch memory has room for no more.
  int threads_ = get_num_threads();
};

// Runs `prepare` for Weft's number of threads, and turns oneDNN's exceptions into ours.
template <class Prepare>
std::unique_ptr<Executable> with_onednn(std::string_view op, const Prepare& prepare) {
  const ThreadCountGuard threads;
  try {
    return prepare();
  } catch (const dnnl::error& error) {
    fail(op, "oneDNN failed: ", error.what());
  }
}

}  // namespace weft::kernels::cpu
