// A Weft layer, gelu(linear(x, weight, bias)), behind a C interface that share_tensors.py calls from PyTorch.
// Tensors cross as DLPack structs, which the receiver takes over. Functions return an error message, or null.

#include <memory>
#include <string>

#include "weft/interop/dlpack.h"
#include "weft/weft.h"

using namespace weft;

// What a forward pass leaves for its backward pass.
struct Pass {
  std::vector<Tensor> inputs;
  Tensor output;
};

namespace {

// Exceptions must not cross into C.
template <class Body>
const char* error_of(const Body& body) {
  static thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

extern "C" {

Pass* layer_create() { return new Pass; }
void layer_destroy(Pass* pass) { delete pass; }

// Takes x, then the weight, then the bias.
const char* layer_add_input(Pass* pass, DLManagedTensorVersioned* input) {
  return error_of([&] { pass->inputs.push_back(from_dlpack(input).requires_grad_()); });
}

// `stream` is the caller's cudaStream_t, or null on the CPU. Sharing it orders both libraries' work, with no waiting.
const char* layer_forward(Pass* pass, void* stream, DLManagedTensorVersioned** output) {
  return error_of([&] {
    const Tensor &x = pass->inputs.at(0), &weight = pass->inputs.at(1), &bias = pass->inputs.at(2);
    const StreamGuard guard(Stream::from_handle(x.device(), stream));
    pass->output = nn::gelu(nn::linear(x, weight, bias));
    *output = to_dlpack(pass->output);
  });
}

// Gives one gradient for each input.
const char* layer_backward(Pass* pass, void* stream, DLManagedTensorVersioned* output_grad,
                           DLManagedTensorVersioned** input_grads) {
  return error_of([&] {
    const Tensor cotangent = from_dlpack(output_grad);
    const StreamGuard guard(Stream::from_handle(cotangent.device(), stream));
    for (const Tensor& gradient : grad({pass->output}, pass->inputs, {cotangent})) *input_grads++ = to_dlpack(gradient);
  });
}

// Where Weft has each input and then the output, to show that nothing was copied.
const char* layer_addresses(Pass* pass, void** addresses) {
  return error_of([&] {
    for (const Tensor& input : pass->inputs) *addresses++ = input.data_ptr();
    *addresses = pass->output.data_ptr();
  });
}

}  // extern "C"
