#!/usr/bin/env python3
"""torch_train.py with more workloads, and with --batch for another batch size."""

import argparse
import sys
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import torch
import torch.nn.functional as F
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


def split_heads(x: torch.Tensor, width: int) -> torch.Tensor:
    return x.unflatten(-1, (-1, width)).transpose(1, 2)


def join_heads(x: torch.Tensor) -> torch.Tensor:
    return x.transpose(1, 2).flatten(2)


class VitBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.qkv, self.merge = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (split_heads(part, 64) for part in self.qkv(self.norm(x)).chunk(3, -1))
        x = x + self.merge(join_heads(F.scaled_dot_product_attention(q, k, v)))
        return x + self.mlp(x)


class Vit(nn.Module):
    """ViT-S/16."""

    def __init__(self, width: int = 384) -> None:
        super().__init__()
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(14 * 14 + 1, width))
        self.patches = nn.Conv2d(3, width, 16, stride=16)
        self.blocks = nn.Sequential(*(VitBlock(width) for _ in range(12)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 1000)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = torch.cat([self.class_token.expand(len(x), -1, -1), self.patches(x).flatten(2).transpose(1, 2)], 1)
        return self.head(self.norm(self.blocks(x + self.positions)[:, 0]))


def conv_bn(cin: int, cout: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(cin, cout, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(cout))


def classifier(layers: list[nn.Module], width: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


def mobilenet() -> nn.Module:
    """MobileNet v1."""
    widths = [32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024]
    layers = [conv_bn(3, widths[0], 3, 2), nn.ReLU()]
    for i, (cin, cout) in enumerate(pairwise(widths)):
        stride = 2 if i > 0 and cout > cin else 1
        layers += [conv_bn(cin, cin, 3, stride, cin), nn.ReLU(), conv_bn(cin, cout, 1), nn.ReLU()]
    return classifier(layers, widths[-1])


class Residual(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.body(x)


def mobilenet_v2() -> nn.Module:
    layers = [conv_bn(3, 32, 3, 2), nn.ReLU6(), conv_bn(32, 32, 3, 1, 32), nn.ReLU6(), conv_bn(32, 16, 1)]
    cin = 16
    for cout, count, stride in [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]:
        for block in range(count):
            wide = 6 * cin
            body = nn.Sequential(
                conv_bn(cin, wide, 1), nn.ReLU6(), conv_bn(wide, wide, 3, stride if block == 0 else 1, wide),
                nn.ReLU6(), conv_bn(wide, cout, 1),
            )  # fmt: skip
            layers.append(body if block == 0 else Residual(body))
            cin = cout
    return classifier([*layers, conv_bn(cin, 1280, 1), nn.ReLU6()], 1280)


class Rotary(nn.Module):
    def __init__(self, context: int, width: int) -> None:
        super().__init__()
        angles = torch.outer(torch.arange(0.0, context), 10_000.0 ** (torch.arange(0.0, width, 2) / -width))
        self.cosines, self.sines = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        a, b = x.chunk(2, -1)
        c, s = self.cosines[: x.shape[2]], self.sines[: x.shape[2]]
        return torch.cat([a * c - b * s, b * c + a * s], -1).to(x.dtype)


class LlamaBlock(nn.Module):
    def __init__(self, width: int, head_width: int, key_heads: int, hidden: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.norm1, self.norm2 = (nn.RMSNorm(width, eps=1e-5) for _ in range(2))
        self.query, self.merge = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(width, key_heads * head_width, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)
        self.rotary = Rotary(2048, head_width)

    def attend(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (split_heads(layer(x), self.head_width) for layer in (self.query, self.key, self.value))
        mixed = F.scaled_dot_product_attention(self.rotary(q), self.rotary(k), v, is_causal=True, enable_gqa=True)
        return self.merge(join_heads(mixed))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attend(self.norm1(x))
        normed = self.norm2(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


def llama(width: int, head_width: int, key_heads: int, hidden: int, blocks: int, vocabulary: int) -> nn.Module:
    return nn.Sequential(
        nn.Embedding(vocabulary, width), *(LlamaBlock(width, head_width, key_heads, hidden) for _ in range(blocks)),
        nn.RMSNorm(width, eps=1e-5), nn.Linear(width, vocabulary, bias=False), nn.Flatten(0, 1),
    )  # fmt: skip


WORKLOADS = torch_train.WORKLOADS | {
    "other_mlp": (other_mlp, (173, 300), 37, False, "adamw"),
    "other_cnn": (other_cnn, (77, 3, 40, 40), 20, True, "sgd"),
    "vit": (Vit, (128, 3, 224, 224), 1000, True, "adamw"),
    "mobilenet": (mobilenet, (128, 3, 224, 224), 1000, True, "sgd"),
    "mobilenet_v2": (mobilenet_v2, (160, 3, 192, 192), 1000, True, "sgd"),
    "small_llama": (partial(llama, 960, 64, 5, 2560, 6, 16000), (12, 1024), 16000, True, "adamw"),
    "llama": (partial(llama, 2048, 128, 4, 5632, 2, 8192), (4, 2048), 8192, True, "adamw"),
}
TEXT_WORKLOADS = {"gpt2", "llama", "small_llama"}


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--batch", type=int)
    args, sys.argv[1:] = parser.parse_known_args()
    reference_step = torch_train.make_step

    def make_step(name: str, device: str, compiled: bool) -> torch_train.Step:
        build, shape, *rest = WORKLOADS[name]
        # torch_train.py draws tokens only for the workload of this name.
        alias = "gpt2" if name in TEXT_WORKLOADS else name
        with patch.dict(torch_train.WORKLOADS, {alias: (build, (args.batch or shape[0], *shape[1:]), *rest)}):
            return reference_step(alias, device, compiled)

    with patch.multiple(torch_train, WORKLOADS=dict(WORKLOADS), make_step=make_step):
        torch_train.main()


if __name__ == "__main__":
    main()
