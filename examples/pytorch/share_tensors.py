"""Trains a PyTorch model whose middle layer runs in Weft, on PyTorch's own memory and stream.

Exits with an error unless no tensor is copied and every gradient matches pure PyTorch's.
"""

import argparse
import contextlib
import copy
import ctypes
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_void_p, py_object
from typing import Any

import torch
from torch import Tensor, nn

# Python passes a DLPack struct in a capsule, which the consumer renames when it takes the struct over.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
capsule_new = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
capsule_rename = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))


def to_weft(tensor: Tensor) -> c_void_p:
    # A stream of -1 asks for no synchronization, as Weft works on PyTorch's current stream.
    capsule = tensor.detach().__dlpack__(max_version=(1, 0), stream=-1 if tensor.is_cuda else None)
    managed = capsule_pointer(capsule, FRESH)
    capsule_rename(capsule, USED)
    return c_void_p(managed)


def from_weft(managed: int | None) -> Tensor:
    return torch.from_dlpack(capsule_new(managed, FRESH, None))


def stream_of(tensor: Tensor) -> c_void_p:
    return c_void_p(torch.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else None)


class Pass:
    """One forward and backward pass through the layer in layer.cc."""

    def __init__(self, library: ctypes.CDLL) -> None:
        library.layer_create.restype = c_void_p
        self.library, self.handle = library, c_void_p(library.layer_create())
        weakref.finalize(self, library.layer_destroy, self.handle)

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.library, f"layer_{name}")
        function.restype = c_char_p
        if error := function(self.handle, *arguments):
            raise RuntimeError(error.decode())


class WeftLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, library: ctypes.CDLL, *inputs: Tensor) -> Tensor:  # noqa: ANN401
        ctx.weft = Pass(library)
        for tensor in inputs:
            ctx.weft.call("add_input", to_weft(tensor))
        managed, addresses = (c_void_p * 1)(), (c_void_p * 4)()
        ctx.weft.call("forward", stream_of(inputs[0]), managed)
        output = from_weft(managed[0])
        ctx.weft.call("addresses", addresses)
        if list(addresses) != [tensor.data_ptr() for tensor in (*inputs, output)]:
            raise RuntimeError("a tensor was copied")
        # Weft cannot see PyTorch's writes, so PyTorch is asked to check that none comes before the backward pass.
        ctx.save_for_backward(*inputs)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        managed = (c_void_p * len(ctx.saved_tensors))()
        ctx.weft.call("backward", stream_of(grad), to_weft(grad), managed)
        return None, *map(from_weft, managed)


def torch_layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return nn.functional.gelu(nn.functional.linear(x, weight, bias))


def train(model: nn.ModuleList, layer: Callable[..., Tensor], x: Tensor, y: Tensor) -> list[Tensor]:
    """Returns the loss and all the gradients of each step."""
    first, middle, last = model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    history = []
    for _ in range(20):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(last(layer(first(x).tanh(), middle.weight, middle.bias)), y)
        loss.backward()
        history += [loss.detach(), *(parameter.grad for parameter in model.parameters())]
        optimizer.step()
    return history


def compare(library: ctypes.CDLL, device: str) -> float:
    """Returns the largest difference from pure PyTorch."""
    torch.manual_seed(0)
    model = nn.ModuleList([nn.Linear(32, 128), nn.Linear(128, 64), nn.Linear(64, 4)]).to(device)
    x, y = torch.randn(256, 32, device=device), torch.randn(256, 4, device=device)
    expected = train(copy.deepcopy(model), torch_layer, x, y)
    actual = train(model, lambda *inputs: WeftLayer.apply(library, *inputs), x, y)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-6)
    return max((a - b).abs().max().item() for a, b in zip(actual, expected, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of liblayer.so")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    library = ctypes.CDLL(arguments.library)
    places = {arguments.device: contextlib.nullcontext()}
    if arguments.device == "cuda":
        places["cuda, on a side stream"] = torch.cuda.stream(torch.cuda.Stream())
    for name, place in places.items():
        with place:
            difference = compare(library, arguments.device)
        print(f"{name}: no copies, and losses and gradients within {difference:.1e} of PyTorch's")


if __name__ == "__main__":
    main()
