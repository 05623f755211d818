#!/usr/bin/env python3
"""Check that Weft's benchmarks do PyTorch's work: from the same weights and batches, the losses must follow each other.

The noise is measured. PyTorch trains again from weights that are each off by up to one bfloat16 rounding, and the noise
is the largest gap between two of its own runs. A gap is the root mean square of the differences in loss.
"""

import argparse
import copy
import json
import math
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

import torch
import torch.nn.functional as F
import torch_train
from torch import nn
from torch_other import TEXT_WORKLOADS, WORKLOADS

BATCHES = 4
ROUNDING = torch.finfo(torch.bfloat16).eps / 2
# Two gaps of the same cause differ by chance, as a few runs give only a rough measure of the noise.
MOST_GAP_OVER_NOISE = 3

Curve = list[float]


def save_safetensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    header, end = {}, 0
    for name, tensor in tensors.items():
        dtype = {torch.float32: "F32", torch.int64: "I64"}[tensor.dtype]
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": (end, end + tensor.nbytes)}
        end += tensor.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors.values():
            file.write(tensor.detach().contiguous().cpu().numpy().data)


def parameters_in_wefts_order(model: nn.Module) -> list[torch.Tensor]:
    """The orders differ only in GPT-2's blocks, where Weft has the second norm after the attention."""
    parameters = []
    for module in model.modules():
        if isinstance(module, torch_train.Block):
            for layer in (module.ln1, module.qkv, module.proj, module.ln2, module.up, module.down):
                parameters += layer.parameters()
        parameters += module.parameters(recurse=False)
    return list(dict.fromkeys(parameters))


class Task:
    """A workload's first weights and its batches."""

    def __init__(self, name: str, device: str, batch: int | None, steps: int) -> None:
        build, shape, classes, mixed, self.optimizer = WORKLOADS[name]
        self.name, self.device, self.steps, self.mixed = name, device, steps, mixed and device != "cpu"
        shape = (BATCHES, batch or shape[0], *shape[1:])
        torch.manual_seed(0)
        with torch.device(device):
            self.model = build()
            if name in TEXT_WORKLOADS:
                self.inputs, self.labels = torch.randint(classes, shape), torch.randint(classes, shape).flatten(1)
            else:
                self.inputs, self.labels = torch.randn(shape), torch.randint(classes, shape[:2])

    def start_weft(self, program: str, folder: Path) -> subprocess.Popen[str]:
        parameters = parameters_in_wefts_order(self.model)
        save_safetensors(folder / "parameters.safetensors", {str(i): p for i, p in enumerate(parameters)})
        save_safetensors(folder / "batches.safetensors", {"inputs": self.inputs, "labels": self.labels})
        command = [program, self.name, str(folder), f"--device={self.device}", f"--steps={self.steps}"]
        # Kernels chosen by timing on a shared device must not reach the cache that later benchmarks read.
        environment = os.environ | {"WEFT_CACHE_DIR": str(folder / "cache")}
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)

    def train_torch(self, weight_error: float) -> Curve:
        model, inputs = copy.deepcopy(self.model), list(self.inputs)
        for parameter in model.parameters():
            parameter.detach().mul_(torch.empty_like(parameter).uniform_(1 - weight_error, 1 + weight_error))
        if inputs[0].ndim == 4:
            model.to(memory_format=torch.channels_last)
            inputs = [x.contiguous(memory_format=torch.channels_last) for x in inputs]
        if self.optimizer == "adamw":
            optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
        else:
            optimizer = torch.optim.SGD(model.parameters(), lr=1e-2, momentum=0.9, weight_decay=5e-4, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1_000_000)
        losses = []
        for step in range(self.steps):
            optimizer.zero_grad()
            with torch.autocast(self.device, torch.bfloat16, enabled=self.mixed):
                loss = F.cross_entropy(model(inputs[step % BATCHES]), self.labels[step % BATCHES])
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.detach())
        return torch.stack(losses).tolist()


def losses_of(weft: subprocess.Popen[str]) -> Curve:
    return [float(line) for line in weft.communicate()[0].split()]


def gap_between(a: Curve, b: Curve) -> float:
    return math.dist(a, b) / math.sqrt(len(a))


def follows(name: str, ours: Curve, theirs: list[Curve]) -> bool:
    """The first of PyTorch's curves is from the very weights that Weft had."""
    if len(ours) != len(theirs[0]):
        print(f"{name}: Weft FAILED after {len(ours)} steps")
        return False
    gap, noise = gap_between(ours, theirs[0]), max(gap_between(a, b) for a, b in combinations(theirs, 2))
    verdict = gap <= MOST_GAP_OVER_NOISE * noise
    print(f"{name}: {'follows' if verdict else 'DIFFERS'}, with a gap of {gap:.1e} and noise of {noise:.1e}")
    shown = sorted({round(i * (len(ours) - 1) / 7) for i in range(8)})
    print(f"  {'step':8}", *(f"{step + 1:8}" for step in shown))
    for label, curve in (("weft", ours), ("torch", theirs[0]), ("nudged", theirs[1])):
        print(f"  {label:8}", *(f"{curve[step]:8.4f}" for step in shown))
    return verdict


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("losses", help="the path of Weft's //benchmarks:losses")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(torch_train.WORKLOADS))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=positive, help="in place of each workload's own size")
    parser.add_argument("--steps", type=positive, default=50)
    parser.add_argument("--nudged-runs", type=positive, default=2, help="how many measure the noise")
    args = parser.parse_args()
    tasks = [Task(name, args.device, args.batch, args.steps) for name in args.workloads]
    errors = [0.0] + [ROUNDING] * args.nudged_runs
    with ExitStack() as stack:
        # Weft compiles and trains while PyTorch does.
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in tasks]
        wefts = [stack.enter_context(t.start_weft(args.losses, f)) for t, f in zip(tasks, folders, strict=True)]
        curves = [[task.train_torch(error) for error in errors] for task in tasks]
        verdicts = list(map(follows, args.workloads, map(losses_of, wefts), curves))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
