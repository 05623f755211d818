#!/usr/bin/env python3
"""torch_train.py with two more workloads, other_mlp and other_cnn, on which Weft was not tuned."""

import torch_train
from torch import nn


def other_mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(300, 1000), nn.LayerNorm(1000), nn.GELU(), nn.Dropout(0.1),
        nn.Linear(1000, 200), nn.Tanh(), nn.Linear(200, 37),
    )  # fmt: skip


def other_cnn() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 24, 5, padding=2), nn.GELU(), nn.AvgPool2d(2),
        nn.Conv2d(24, 96, 3, stride=2, bias=False), nn.BatchNorm2d(96), nn.Sigmoid(), nn.Dropout(0.2),
        nn.Flatten(), nn.Linear(7776, 20),
    )  # fmt: skip


if __name__ == "__main__":
    torch_train.WORKLOADS["other_mlp"] = (other_mlp, (173, 300), 37, False, "adamw")
    torch_train.WORKLOADS["other_cnn"] = (other_cnn, (77, 3, 40, 40), 20, True, "sgd")
    torch_train.main()
