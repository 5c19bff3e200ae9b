"""The workloads in JAX, each compiled by jit."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from worker import Array, Job, kind_of


def epilogue(a: jax.Array, b: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    scaled = (0.5 * (a @ b.T) + 1) / rows[:, None] / columns
    return jnp.clip(scaled, 0, 4) ** 1.5


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "gemm": lambda a, b: a @ b.T,
    "epilogue": epilogue,
    "chain": lambda x, y: 1 + jnp.sqrt(jnp.abs(x + y * jnp.exp(0.5 * x))),
    "softmax": jax.nn.softmax,
    # Both results stay, as they do in the other libraries.
    "topk": lambda x: jax.lax.top_k(x, 50),
    "normal": lambda like, key: jax.random.normal(key, like.shape),
    "conv": lambda image, weights: jax.lax.conv(image, weights, window_strides=(1, 1), padding="SAME"),
}


class Library:
    def version(self) -> str:
        return f"JAX {jax.__version__}"

    def load(self, workload: str, inputs: list[Array]) -> Job | None:
        if kind_of(workload) not in FUNCTIONS:
            return None
        compiled = jax.jit(FUNCTIONS[kind_of(workload)])
        arguments = [jnp.asarray(array) for array in inputs]
        if workload == "normal":
            arguments.append(jax.random.key(1))

        def step() -> Any:
            return jax.block_until_ready(compiled(*arguments))

        return Job(step, lambda: jax.tree.leaves(step())[0])
