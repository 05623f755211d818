#!/usr/bin/env python3
"""Run //benchmarks:sweep, time the same cases in PyTorch, and list the worst ratios of its time to Weft's.

Usage: torch_sweep.py [--worst N] PATH_TO_SWEEP --device DEVICE [the sweep's other arguments]
"""

import argparse
import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch_train import median_ms

SECONDS_PER_RUN = 0.002


class Inputs:
    """As in sweep.cc."""

    def __init__(self, side: int, strided: bool, device: str) -> None:
        self.a, self.b = torch.rand(side, side, device=device), torch.rand(side, side, device=device)
        self.scratch, self.wide, self.mask, self.row = self.b.clone(), self.a.double(), self.b > 0.5, self.b[0]
        self.indices = torch.randint(side, (side, side), device=device)
        self.rows, self.images = self.indices[0], self.a.view(-1, 16, 8, side // 8)
        if strided:
            self.a, self.images = self.a.t(), self.images.contiguous(memory_format=torch.channels_last)


BINARY = """add sub mul div floor_divide remainder pow atan2 hypot maximum minimum eq ne lt le gt ge logical_and
logical_or logical_xor""".split()
REDUCTIONS = """sum mean prod amax amin argmax argmin any all logsumexp var stddev cumsum softmax log_softmax""".split()
CASES: dict[str, Callable[[Inputs], object]] = {
    "clamp": lambda x: x.a.clamp(0.2, 0.7),
    "where": lambda x: torch.where(x.mask, x.a, x.b),
    "masked_fill": lambda x: x.a.masked_fill(x.mask, 0),
    "lerp": lambda x: x.a.lerp(x.b, 0.3),
    "isclose": lambda x: x.a.isclose(x.b),
    "add_row": lambda x: x.a + x.row,
    "mul_number": lambda x: x.a * 3,
    "add_in_place": lambda x: x.scratch.add_(x.a),
    "to_bfloat16": lambda x: x.a.bfloat16(),
    "copy_": lambda x: x.scratch.copy_(x.a),
    "sum_all": lambda x: x.a.sum(),
    "amax_all": lambda x: x.a.amax(),
    "argmax_all": lambda x: x.a.argmax(),
    "var_all": lambda x: x.a.var(),
    "cumsum_flat": lambda x: x.b.flatten().cumsum(0),
    "max": lambda x: x.a.max(1),
    "sort": lambda x: x.a.sort(),
    "sort_flat": lambda x: x.b.flatten().sort(),
    "topk": lambda x: x.a.topk(8),
    "transpose": lambda x: x.a.t(),
    "select": lambda x: x.a[1],
    "chunk": lambda x: x.a.chunk(4),
    "cat": lambda x: torch.cat([x.a, x.b], 1),
    "stack": lambda x: torch.stack([x.a, x.b]),
    "flip": lambda x: x.a.flip(1),
    "roll": lambda x: x.a.roll(3, 1),
    "repeat": lambda x: x.a.repeat(2, 1),
    "triu": lambda x: x.a.triu(),
    "tril": lambda x: x.a.tril(),
    "diag_embed": lambda x: x.row.diag_embed(),
    "gather": lambda x: x.a.gather(1, x.indices),
    "scatter_add": lambda x: x.a.scatter_add(1, x.indices, x.b),
    "index_select": lambda x: x.a.index_select(0, x.rows),
    "index_add": lambda x: x.a.index_add(0, x.rows, x.b),
    "index": lambda x: x.a[x.rows],
    "masked_select": lambda x: x.a.masked_select(x.mask),
    "nonzero": lambda x: x.mask.nonzero(),
    "one_hot": lambda x: F.one_hot(x.rows, len(x.a)),
    "matmul": lambda x: x.a @ x.b,
    "matvec": lambda x: x.a @ x.row,
    "bmm": lambda x: x.a.unflatten(0, (-1, 16)) @ x.b.unflatten(0, (-1, 16)).mT,
    "linear": lambda x: F.linear(x.a, x.b, x.row),
    "outer": lambda x: x.row.outer(x.row),
    "trace": lambda x: x.a.trace(),
    "einsum": lambda x: torch.einsum("ij,kj->ik", x.a, x.b),
    "matmul_float64": lambda x: x.wide @ x.wide,
    "zeros": lambda x: torch.zeros_like(x.a),
    "arange": lambda x: torch.arange(x.a.numel(), device=x.a.device),
    "rand": lambda x: torch.rand_like(x.b),
    "randn": lambda x: torch.randn_like(x.b),
    "randint": lambda x: torch.randint_like(x.indices, 100),
    "randperm": lambda x: torch.randperm(x.a.numel(), device=x.a.device),
    "bernoulli": lambda x: x.a.bernoulli(),
    "multinomial": lambda x: x.a.multinomial(1),
    "relu": lambda x: x.a.relu(),
    "gelu": lambda x: F.gelu(x.a),
    "gelu_tanh": lambda x: F.gelu(x.a, approximate="tanh"),
    "dropout": lambda x: F.dropout(x.a, 0.1),
    "layer_norm": lambda x: F.layer_norm(x.a, x.row.shape, x.row, x.row),
    "max_pool2d": lambda x: F.max_pool2d(x.images, 2),
    "avg_pool2d": lambda x: F.avg_pool2d(x.images, 2),
    "cross_entropy": lambda x: F.cross_entropy(x.a, x.rows),
    "mse_loss": lambda x: F.mse_loss(x.a, x.b),
}


def call_for(op: str, x: Inputs) -> Callable[[], object]:
    if op in CASES:
        return partial(CASES[op], x)
    function = getattr(torch, "std" if op == "stddev" else op)
    if op in BINARY:
        return partial(function, x.a, x.b)
    return partial(function, x.a, 1) if op in REDUCTIONS else partial(function, x.a)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    parser.add_argument("--device", required=True)
    parser.add_argument("--worst", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=1, help="turns for each library, of which the best counts")
    args, rest = parser.parse_known_args()
    inputs = cache(Inputs)
    sync = torch.cpu.synchronize if args.device == "cpu" else torch.cuda.synchronize
    times = defaultdict(list)
    for _ in range(args.rounds):
        lines = subprocess.check_output([args.sweep, "--device", args.device, *rest], text=True).splitlines()
        for case in map(json.loads, lines):
            call = call_for(case["op"], inputs(case["side"], case["strided"], args.device))
            label = f"{case['op']} {case['side']} {'strided' if case['strided'] else 'contiguous'}"
            times[label].append((case["ms"], median_ms(call, sync, SECONDS_PER_RUN)))
    rows = []
    for label, turns in times.items():
        ours, theirs = map(min, zip(*turns, strict=True))
        rows.append((theirs / ours, label, ours, theirs))
    for ratio, label, ours, theirs in sorted(rows)[: args.worst]:
        print(f"{ratio:6.2f}x  {label:36} weft {ours:9.4f} ms  torch {theirs:9.4f} ms")
    ratios = [row[0] for row in rows]
    print(f"{len(rows)} cases: least {min(ratios):.2f}x, geometric mean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
