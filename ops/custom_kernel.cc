#include "weft/ops/custom_kernel.h"

#include <map>
#include <mutex>

#include "weft/autograd/tape.h"
#include "weft/autograd/views.h"
#include "weft/core/tensor_factory.h"
#include "weft/kernels/basic.h"

namespace weft {
namespace {

using Body = void (*)(const KernelCall&);

class UserExecutable final : public Executable {
 public:
  UserExecutable(const char* name, Body body, Signature signature)
      : name_(name), body_(body), signature_(std::move(signature)) {}

  std::string_view backend() const override { return "user"; }
  void launch(const Launch& launch) const override { body_(KernelCall(name_, signature_, launch)); }

 private:
  const char* name_;
  Body body_;
  Signature signature_;
};

class UserPrimitive final : public Primitive {
 public:
  UserPrimitive(const char* name, Body body) : Primitive(name), body_(body) {}

  static const UserPrimitive& of(const char* name, Body body) {
    static auto& all = *new std::map<std::pair<const char*, Body>, UserPrimitive>;
    static constinit std::mutex mutex;
    const std::scoped_lock lock(mutex);
    return all.try_emplace({name, body}, name, body).first->second;
  }

  std::unique_ptr<Executable> prepare(const Signature& signature) const override {
    return std::make_unique<UserExecutable>(name(), body_, signature);
  }

 private:
  Body body_;
};

}  // namespace

const OperandSpec& KernelCall::operand(const std::vector<OperandSpec>& operands, size_t number) const {
  if (number >= operands.size()) fail(name_, "the body asks for tensor ", number, " of ", operands.size());
  return operands[number];
}

void* KernelCall::address(const std::vector<OperandSpec>& operands, size_t number, size_t first, DType dtype) const {
  if (operand(operands, number).dtype != dtype)
    fail(name_, "the body asks for ", dtype, ", but the tensor is ", operands[number].dtype);
  return launch_.data[first + number];
}

const Scalar& KernelCall::scalar(size_t number) const {
  if (number >= launch_.scalars.size())
    fail(name_, "the body asks for scalar ", number, " of ", launch_.scalars.size());
  return launch_.scalars[number];
}

void KernelCall::launch_with(const kernels::SourceLaunch& kernel, List<kernels::Argument> arguments) const {
  if (device().is_cpu()) fail(name_, "CUDA source cannot run on tensors that are on the CPU");
  WEFT_IF_CUDA(kernels::cuda::launch_source)(launch_.stream, kernel, arguments);
}

void run_kernel(std::string_view name, Body body, List<Tensor> inputs, List<Tensor> outputs, List<Scalar> scalars) {
  const char* op = autograd::lasting_name(name);
  if (outputs.empty() || body == nullptr) fail(op, "a kernel needs a body and an output");
  for (const List<Tensor>& tensors : {inputs, outputs}) {
    for (const Tensor& tensor : tensors) {
      check_same_device(op, outputs[0], tensor);
      if (autograd::tracks({tensor}))
        fail(op, "a kernel has no gradient; run it in a CustomOp's forward, or under NoGrad");
    }
  }
  std::vector<Tensor> packed;
  for (const Tensor& input : inputs) packed.push_back(kernels::packed(input));
  const std::vector<TensorRef> read(packed.begin(), packed.end());
  for (const Tensor& output : outputs) {
    if (!output.is_contiguous()) fail(op, "an output must be contiguous, but has strides ", output.strides());
    if (autograd::check_write(op, output, read)) fail(op, "an output is a view of a tensor that requires a gradient");
  }
  submit({UserPrimitive::of(op, body), read, std::vector<TensorRef>(outputs.begin(), outputs.end()), {}, scalars});
}

}  // namespace weft
