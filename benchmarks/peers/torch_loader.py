#!/usr/bin/env python3
"""Time epochs of PyTorch's DataLoader, as //benchmarks:io does for Weft's."""

import json
from functools import partial

import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset
from torch_train import median_ms


class Augmented(TensorDataset):
    def __getitem__(self, index: int) -> tuple[torch.Tensor, ...]:
        image, label = super().__getitem__(index)
        return image.flip(-1) + 0.1 * torch.randn(1, 28, 28), label


def epoch(loader: DataLoader) -> int:
    return sum(len(labels) for _, labels in loader)


def main() -> None:
    tensors = TensorDataset(torch.rand(60_000, 1, 28, 28), torch.randint(10, (60_000,)))
    for workers in (0, 2):
        load = partial(DataLoader, num_workers=workers, persistent_workers=workers > 0)
        loaders = {
            "tensors": load(tensors, 128, shuffle=True),
            "tensors by batch": load(tensors, None, sampler=BatchSampler(RandomSampler(tensors), 128, False)),
            "function": load(Augmented(*tensors.tensors), 128, shuffle=True),
        }
        for name, loader in loaders.items():
            ms = median_ms(partial(epoch, loader), torch.cpu.synchronize)
            print(json.dumps({"case": f"{name}, {workers} workers", "ms": round(ms, 2)}), flush=True)


if __name__ == "__main__":
    main()
