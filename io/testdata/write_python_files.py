#!/usr/bin/env python3
"""Write python_files.safetensors: a bundle of small files from NumPy and safetensors, in every dtype and form.

Tensor FILE holds a file's bytes. Metadata FILE names the tensor with the expected values, which is DTYPE/SAMPLE, where
DTYPE is what Weft should load. Complex values are expected as pairs.
"""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

NUMPY_TYPES = {
    "b1": "bool",
    "u1": "uint8",
    **dict.fromkeys(["i1", "i2", "u2", "i4"], "int32"),
    **dict.fromkeys(["u4", "i8", "u8"], "int64"),
    "f2": "float16",
    "f4": "float32",
    **dict.fromkeys(["f8", "f16"], "float64"),
    "c8": "complex64",
    **dict.fromkeys(["c16", "c32"], "complex128"),
}
TORCH_ONLY = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]

Case = tuple[str, bytes, str, torch.Tensor]  # The file's name and bytes, and the expected values' name and tensor.


def sample(code: str) -> np.ndarray:
    """Twelve values that reach the ends of the type's range, or of Weft's if that is narrower."""
    dtype, held = np.dtype(code), np.dtype(NUMPY_TYPES[code])
    if dtype.kind == "b":
        return np.arange(12) % 5 < 2
    if dtype.kind in "iu":
        return np.array([min(np.iinfo(dtype).max, np.iinfo(held).max), np.iinfo(dtype).min, *range(1, 11)], dtype)
    limits = np.finfo(held)
    reals = np.array([-1.5, limits.max, limits.smallest_subnormal, -np.inf, np.nan, *range(19)], limits.dtype)
    return reals.view(held)[:12].astype(dtype)


def unaligned(file: bytes, length_at: int, length_bytes: int) -> bytes:
    """The file with one more byte of padding, as writers that do not align their data leave it."""
    start = length_at + length_bytes
    length = int.from_bytes(file[length_at:start], "little")
    header = file[start : start + length].replace(b"}", b" }", 1)
    return file[:length_at] + len(header).to_bytes(length_bytes, "little") + header + file[start + length :]


def npy_cases(code: str) -> Iterator[Case]:
    cube = sample(code).reshape(2, 3, 2)
    for shape, array in {"cube": cube, "0-d": cube[0, 0, 0, ...], "empty": cube[:, :0]}.items():
        forms = {"plain": array}
        if shape == "cube":
            swapped = array.astype(array.dtype.newbyteorder(">"))
            forms |= {"fortran": array.copy("F"), "big-endian": swapped, "fortran big-endian": swapped.copy("F")}
        expected = f"{NUMPY_TYPES[code]}/{code} {shape}", torch.from_numpy(array.astype(NUMPY_TYPES[code], order="C"))
        for form, stored in forms.items():
            file = io.BytesIO()
            np.save(file, stored)
            yield f"{code} {shape} {form}.npy", file.getvalue(), *expected
            if form == "fortran":
                yield f"{code} {shape} unaligned.npy", unaligned(file.getvalue(), 8, 2), *expected


def safetensors_cases(name: str, values: torch.Tensor, held: str) -> Iterator[Case]:
    cube = values.reshape(2, -1, 2)
    for shape, tensor in {"cube": cube, "0-d": cube[0, 0, 0], "empty": cube[:, :0]}.items():
        file = safetensors.torch.save({"flags": torch.ones(3, dtype=torch.bool), "x": tensor})
        expected = f"{held}/{name} {shape}", tensor.to(getattr(torch, held))
        yield f"{name} {shape} plain.safetensors", file, *expected
        if shape == "cube":
            yield f"{name} {shape} unaligned.safetensors", unaligned(file, 0, 8), *expected


def cases() -> Iterator[Case]:
    for code, held in NUMPY_TYPES.items():
        yield from npy_cases(code)
        if code not in ("f16", "c16", "c32"):
            yield from safetensors_cases(code, torch.from_numpy(sample(code)), held)
    every_byte = torch.arange(256, dtype=torch.uint8)
    for name in TORCH_ONLY:
        yield from safetensors_cases(name, every_byte.view(getattr(torch, name)), "bfloat16")


def main() -> None:
    tensors, metadata = {}, {}
    for name, file, expected_name, expected in cases():
        tensors[name] = torch.tensor(list(file), dtype=torch.uint8)
        tensors[expected_name] = (torch.view_as_real(expected) if expected.is_complex() else expected).clone()
        metadata[name] = expected_name
    safetensors.torch.save_file(tensors, Path(__file__).with_name("python_files.safetensors"), metadata)


if __name__ == "__main__":
    main()
