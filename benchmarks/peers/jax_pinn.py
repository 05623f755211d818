#!/usr/bin/env python3
"""Time one Adam step of examples/poisson.h under jax.jit, with the Laplacian taken in each of two ways."""

import json
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from torch_train import median_ms

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")  # As in Weft, float32 is not TF32.

Layers = list[tuple[jax.Array, jax.Array]]
State = tuple[Layers, Layers, Layers, jax.Array]
Laplacian = Callable[[Layers, jax.Array], jax.Array]


def solution(layers: Layers, points: jax.Array) -> jax.Array:
    h = points
    for weight, bias in layers[:-1]:
        h = jnp.tanh(h @ weight + bias)
    bumps = 4 * points * (1 - points)
    return bumps[:, 0] * bumps[:, 1] * (h @ layers[-1][0] + layers[-1][1])[:, 0]


def reverse(layers: Layers, points: jax.Array) -> jax.Array:
    slopes = jax.grad(lambda p: solution(layers, p).sum())
    return sum(jax.grad(lambda p, i=i: slopes(p)[:, i].sum())(points)[:, i] for i in range(2))


def forward(layers: Layers, points: jax.Array) -> jax.Array:
    def second(direction: jax.Array) -> jax.Array:
        return jax.jvp(lambda p: jax.jvp(partial(solution, layers), (p,), (direction,))[1], (points,), (direction,))[1]

    return sum(second(jnp.zeros_like(points).at[:, i].set(1)) for i in range(2))


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def step(laplacian: Laplacian, state: State, points: jax.Array) -> tuple[State, jax.Array]:
    layers, means, squares, count = state
    source = 2 * jnp.pi**2 * jnp.sin(jnp.pi * points).prod(1)
    loss, grads = jax.value_and_grad(lambda w: jnp.mean((laplacian(w, points) + source) ** 2))(layers)
    count += 1
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, grads)
    squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, grads)
    rate, correction = 1e-3 / (1 - 0.9**count), 1 - 0.999**count
    layers = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s / correction) + 1e-8), layers, means, squares)
    return (layers, means, squares, count), loss


def time_step(laplacian: Laplacian, dtype: str, count: int) -> float:
    key, shapes = jax.random.key(0), [(2, 32), (32, 32), (32, 32), (32, 1)]
    layers = [(jax.random.normal(key, s, dtype) / s[0] ** 0.5, jnp.zeros(s[1], dtype)) for s in shapes]
    state = (layers, jax.tree.map(jnp.zeros_like, layers), jax.tree.map(jnp.zeros_like, layers), jnp.zeros((), dtype))
    points = jax.random.uniform(key, (count, 2), dtype)

    def call() -> None:
        nonlocal state
        state, _ = step(laplacian, state, points)

    return median_ms(call, lambda: jax.block_until_ready(state))


if __name__ == "__main__":
    for dtype in ("float32", "float64"):
        for count in (1024, 16384):
            for laplacian in (reverse, forward):
                row = {"case": f"pinn step {dtype} {count}", "peer": f"jax_{laplacian.__name__}"}
                print(json.dumps(row | {"ms": round(time_step(laplacian, dtype, count), 4)}), flush=True)
