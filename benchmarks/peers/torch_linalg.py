#!/usr/bin/env python3
"""Run //benchmarks:linalg, time the same cases in PyTorch, and print the ratios of its time to Weft's.

Usage: torch_linalg.py PATH_TO_LINALG --device DEVICE [--seconds S] [--only REGEX]
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import linalg
from torch_train import median_ms


def call_for(case: str, device: str) -> Callable[[], object]:
    """The inputs are as in linalg.cc."""
    op, dtype, size = case.split()
    batch, n = map(int, size.split("x"))
    a = torch.randn(batch, n, n, dtype=torch.float32 if dtype == "f32" else torch.float64, device=device).squeeze(0)
    column, identity = torch.randn_like(a[..., :1]), torch.eye(n, dtype=a.dtype, device=device)
    if op in ("det", "slogdet"):
        a = a / n + identity
    elif op in ("cholesky", "cholesky_solve", "solve_triangular", "eigh", "eigvalsh"):
        a = a @ a.mT / n + identity
    elif op in ("pinv", "lstsq"):
        a = a[..., : n // 2].contiguous()
    match op:
        case "lu_factor" | "inv" | "cholesky":
            return partial(getattr(linalg, op + "_ex"), a)
        case "solve":
            return partial(linalg.solve_ex, a, column)
        case "lstsq":
            return partial(linalg.lstsq, a, column, driver="gels")
        case "lu_solve":
            return partial(linalg.lu_solve, *linalg.lu_factor(a), column)
        case "cholesky_solve":
            return partial(torch.cholesky_solve, column, linalg.cholesky(a))
        case "solve_triangular":
            return partial(linalg.solve_triangular, linalg.cholesky(a), torch.randn_like(a), upper=False)
        case "vector_norm":
            return partial(linalg.vector_norm, a, dim=-1)
    return partial(getattr(linalg, op), a)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linalg")
    parser.add_argument("--device", required=True)
    parser.add_argument("--seconds", type=float, default=0.005)
    args, rest = parser.parse_known_args()
    command = [args.linalg, "--device", args.device, "--seconds", str(args.seconds), *rest]
    weft = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    sync = torch.cpu.synchronize if args.device == "cpu" else torch.cuda.synchronize
    ratios = []
    for row in map(json.loads, weft.stdout.splitlines()):
        ms = median_ms(call_for(row["case"], args.device), sync, args.seconds)
        ratios.append(ms / row["ms"])
        print(f"{ratios[-1]:6.2f}x  {row['case']:30} weft {row['ms']:9.4f} ms  torch {ms:9.4f} ms", flush=True)
    if ratios:
        print(f"{len(ratios)} cases: least {min(ratios):.2f}x, geometric mean {statistics.geometric_mean(ratios):.2f}x")
    sys.exit(weft.returncode)


if __name__ == "__main__":
    main()
