"""Prints what JAX gives for each program under each stack of transforms in ../jax_test.go."""

import json
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

Array = Any
Program = Callable[[Array, Array], Array]


def wave(*shape: int) -> Array:
    return jnp.sin(jnp.arange(1, np.prod(shape) + 1, dtype=jnp.float64) * 1.3).reshape(shape)


def ramp(x: Array) -> Array:
    """A sum in which every place counts differently."""
    return jnp.sum(x * wave(*x.shape))


@jax.custom_vjp
def bent(a: Array, b: Array) -> tuple[Array, Array]:
    return a * b, jnp.sin(a)


def bent_forward(a: Array, b: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    return bent(a, b), (a, jnp.tanh(b))


def bent_backward(residuals: tuple[Array, Array], cotangents: tuple[Array, Array]) -> tuple[Array, Array]:
    return cotangents[0] * residuals[1] + cotangents[1], cotangents[0] * residuals[0] * residuals[0]


bent.defvjp(bent_forward, bent_backward)


def recurrence(w: Array, x: Array, reverse: bool) -> Array:
    def step(carry: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], Array]:
        h = jnp.tanh(w @ carry[0] + row)
        return (h, carry[1] + 1), h * carry[1]

    (h, _), ys = lax.scan(step, (wave(3), jnp.int32(0)), x, reverse=reverse)
    return ramp(h) + ramp(ys)


def guarded(w: Array, row: Array) -> Array:
    """Each branch is NaN where the other is taken."""
    return lax.cond(row[0] > 0, lambda r: jnp.sqrt(r[0]) * (w @ r), lambda r: jnp.log(-r[0]) * w[0], row)


def nested(w: Array, x: Array) -> Array:
    def outer(h: Array, row: Array) -> tuple[Array, None]:
        inner, _ = lax.scan(lambda c, _: (jnp.sin(w @ c), None), h + guarded(w, row), None, length=2)
        return inner, None

    return ramp(lax.scan(outer, wave(3), x)[0])


def switch(w: Array, x: Array) -> Array:
    branches = [lambda r: w @ r, lambda r: wave(3), lambda r: r * r]
    return ramp(lax.switch((x[0, 0] * 2 + 1.5).astype(jnp.int32), branches, x[1]))


def custom(w: Array, x: Array) -> Array:
    h, ys = lax.scan(lambda h, row: bent(row, w @ h), w[0], x)
    return ramp(h) + ramp(ys) + ramp(bent(w[1], x[0])[0])


def loop(w: Array, x: Array, bounded: bool) -> Array:
    """JAX has no reverse gradient of a while loop, so there it gets a scan of enough turns."""

    def goes_on(carry: tuple[Array, Array]) -> Array:
        return carry[1] < 2

    def body(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.tanh(w @ carry[0]) * jnp.sqrt(2 - carry[1]) + x[1], carry[1] + 0.7

    init = (x[0], x[0, 0] * 3)
    if not bounded:
        return ramp(lax.while_loop(goes_on, body, init)[0])
    return ramp(lax.scan(lambda c, _: (lax.cond(goes_on(c), body, lambda same: same, c), None), init, length=9)[0][0])


def answers(f: Program, smooth: Program, twice: bool) -> dict[str, list[list[float]]]:
    w, x, xs, ws = wave(3, 3), wave(4, 3), wave(4, 5, 3), wave(2, 3, 3)
    grad = jax.jit(jax.grad(smooth, (0, 1)))
    found: dict[str, Any] = {
        "value": [f(w, x)],
        "grad": grad(w, x),
        "vmap": [jax.vmap(f, (None, 1))(w, xs)],
        "vmap of weights": [jax.vmap(f, (0, None))(ws, x)],
        "vmap of vmap": [jax.vmap(jax.vmap(f, (None, 1)), (0, None), -1)(ws, xs)],
        "vmap of grad": jax.vmap(grad, (None, 1), (0, 1))(w, xs),
        "grad of vmap": jax.grad(lambda w, xs: ramp(jax.vmap(smooth, (None, 1))(w, xs)), (0, 1))(w, xs),
    }
    if twice:
        found["grad of grad"] = jax.grad(lambda w, x: ramp(grad(w, x)[0]), (0, 1))(w, x)
    return {name: [[float(f"{v:.8g}") for v in np.ravel(a)] for a in arrays] for name, arrays in found.items()}


def main() -> None:
    programs: dict[str, Program] = {
        "scan": lambda w, x: recurrence(w, x, False),
        "reverse": lambda w, x: recurrence(w, x, True),
        "cond": lambda w, x: ramp(guarded(w, x[0])),
        "nested": nested,
        "switch": switch,
        "custom": custom,
    }
    found = {name: answers(jax.jit(f), jax.jit(f), True) for name, f in programs.items()}
    found["while"] = answers(lambda w, x: loop(w, x, False), lambda w, x: loop(w, x, True), False)
    lines = (
        f'"{name}/{stack}":{json.dumps(a, separators=(",", ":"))}' for name in found for stack, a in found[name].items()
    )
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
