"""Prints values.h, PyTorch's results for the cases of optim/pytorch_test.cc.

Usage: python optim/reference/generate.py > optim/reference/values.h
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import optim
from torch.optim import lr_scheduler as lrs

Make = Callable[..., Any]


def grouped(kind: Make, first: dict[str, Any], second: dict[str, Any]) -> Make:
    return lambda p: kind([{"params": p[:1], **first}, {"params": p[1:], **second}])


def warmed_up(optimizer: optim.Optimizer) -> lrs.LRScheduler:
    phases = [lrs.LinearLR(optimizer, 0.1, total_iters=5), lrs.CosineAnnealingLR(optimizer, 15)]
    return lrs.SequentialLR(optimizer, phases, [5])


OPTIMIZERS: dict[str, Make] = {
    "sgd": optim.SGD,
    "sgd_dampened": partial(optim.SGD, lr=0.01, momentum=0.9, dampening=0.3, weight_decay=0.1),
    "sgd_nesterov": partial(optim.SGD, lr=0.005, momentum=0.8, nesterov=True),
    "sgd_maximize": partial(optim.SGD, lr=1e-4, weight_decay=0.5, maximize=True),
    "adam": optim.Adam,
    "adam_amsgrad": partial(optim.Adam, lr=0.1, betas=(0.8, 0.7), eps=1e-3, weight_decay=0.1, amsgrad=True),
    "adamw": optim.AdamW,
    "adamw_groups": grouped(optim.AdamW, {"lr": 0.05, "weight_decay": 0.2}, {"lr": 0.01, "weight_decay": 0}),
    "rmsprop": optim.RMSprop,
    "rmsprop_centered": partial(optim.RMSprop, alpha=0.9, eps=1e-3, weight_decay=0.1, momentum=0.5, centered=True),
    "lbfgs": optim.LBFGS,
    "lbfgs_short": partial(optim.LBFGS, lr=0.2, max_iter=3, max_eval=9, history_size=4),
    "lbfgs_wolfe": partial(optim.LBFGS, max_iter=4, line_search_fn="strong_wolfe"),
    "lbfgs_wolfe_far": partial(optim.LBFGS, lr=30, max_iter=1, max_eval=9, line_search_fn="strong_wolfe"),
    "lbfgs_wolfe_near": partial(optim.LBFGS, lr=1e-3, max_iter=1, max_eval=9, line_search_fn="strong_wolfe"),
}

PEAKS = [0.01, 0.004]
SGD = grouped(optim.SGD, {"lr": PEAKS[0], "momentum": 0.5}, {"lr": PEAKS[1], "momentum": 0.5})
ADAM = grouped(optim.Adam, {"lr": PEAKS[0]}, {"lr": PEAKS[1]})
one_cycle = partial(lrs.OneCycleLR, max_lr=PEAKS, total_steps=20)

SCHEDULES: dict[str, tuple[Make, Make]] = {
    "cosine": (SGD, partial(lrs.CosineAnnealingLR, T_max=20, eta_min=0.001)),
    "step": (SGD, partial(lrs.StepLR, step_size=7)),
    "lambda": (SGD, partial(lrs.LambdaLR, lr_lambda=lambda step: 1 / (1 + step))),
    "warmup": (SGD, partial(lrs.LinearLR, total_iters=8)),
    "warmup_cosine": (SGD, warmed_up),
    "one_cycle": (SGD, one_cycle),
    "one_cycle_adam": (ADAM, one_cycle),
    "one_cycle_linear": (SGD, partial(one_cycle, anneal_strategy="linear", cycle_momentum=False, three_phase=True)),
}


def train(make_optimizer: Make, make_schedule: Make | None = None) -> list[float]:
    """How often the first 3 steps computed the loss, then the parameters after 3 steps and after 20."""
    parameters = [torch.tensor(p, dtype=torch.float64, requires_grad=True) for p in ([-1.25, 1, 0.5], [-0.5])]
    optimizer = make_optimizer(parameters)
    schedule = make_schedule(optimizer) if make_schedule else None
    evaluations = 0

    def closure() -> torch.Tensor:
        nonlocal evaluations
        evaluations += 1
        optimizer.zero_grad()
        x = torch.cat(parameters)
        loss = (3 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        return loss

    results: list[float] = []
    for step in range(1, 21):
        optimizer.step(closure)
        if schedule:
            schedule.step()
        if step == 3:
            results += [evaluations]
        if step in (3, 20):
            results += torch.cat(parameters).tolist()
    return results


def main() -> None:
    results = {name: train(make) for name, make in OPTIMIZERS.items()}
    results |= {name: train(*makers) for name, makers in SCHEDULES.items()}
    print(f"#pragma once\n\n// Made by generate.py with PyTorch {torch.__version__}.\n")
    print("#include <map>\n#include <string>\n#include <vector>\n\nnamespace weft::testing {\n")
    print("// clang-format off")
    print("inline const std::map<std::string, std::vector<double>> kPyTorchResults = {")
    for name, (evaluations, *values) in results.items():
        early, late = (", ".join(f"{value:.15g}" for value in half) for half in (values[:4], values[4:]))
        print(f'    {{"{name}", {{{evaluations},\n      {early},\n      {late}}}}},')
    print("};\n// clang-format on\n\n}  // namespace weft::testing")


if __name__ == "__main__":
    main()
