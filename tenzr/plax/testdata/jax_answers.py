"""Answers plax calls with jax.lax, for jax_test.go: a line of JSON in, a line of JSON out.

Where plax documents a rule of its own, the call is spelled out here in JAX's terms.
"""

import base64
import json
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

Array = Any
DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "Bool": jnp.bool_,
        **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
        **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
        **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
        "BF16": jnp.bfloat16,
    }.items()
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
COMBINERS = {"add": lax.add, "mul": lax.mul, "min": lax.min, "max": lax.max}
SCATTERS = {
    "add": lax.scatter_add,
    "mul": lax.scatter_mul,
    "min": lax.scatter_min,
    "max": lax.scatter_max,
    "set": lax.scatter,
}
# The gradient of a NaN extreme is NaN in eager JAX, which plax follows, and 0 once XLA has simplified it.
EAGER = ("ReduceMax", "ReduceMin")


def decode(wire: dict[str, Any]) -> Array:
    return np.frombuffer(base64.b64decode(wire["data"]), DTYPES[wire["dtype"]]).reshape(wire["shape"])


def encode(x: Array) -> dict[str, Any]:
    x = np.asarray(x)
    return {"dtype": NAMES[x.dtype], "shape": x.shape, "data": base64.b64encode(x.tobytes()).decode()}


def as_index(x: Array) -> Array:
    """Keeps an index that is out of range so, which JAX's own conversions do not always."""
    if x.dtype == np.uint64:
        x = jnp.minimum(x, 2**30)
    return jnp.clip(x.astype(np.int64), -(2**30), 2**30)


def reduction(reducer: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Array, *, axes: list[int], keep: bool) -> Array:
        result = reducer(x, tuple(sorted(axes)))
        return lax.expand_dims(result, axes) if keep else result

    return reduce


def reduce_window(
    x: Array, init: Array, *, op: str, window: list[int], strides: list[int], low: list[int], high: list[int]
) -> Array:
    padding = list(zip(low, high, strict=True))
    if x.ndim == 0:
        # XLA aborts on the gradient of a window of rank 0.
        return reduce_window(x[None], init, op=op, window=[1], strides=[1], low=[0], high=[0])[0]
    if isinstance(init, jax.core.Tracer):
        # StableHLO pads with the initial value. XLA skips the padding, which is the same only for an identity.
        x, padding = lax.pad(x, init, [(*edges, 0) for edges in padding]), [(0, 0)] * x.ndim
    return lax.reduce_window(x, init, COMBINERS[op], window, strides, padding)


def gather(x: Array, indices: Array, *, axis: int) -> Array:
    numbers = lax.GatherDimensionNumbers(tuple(range(1, x.ndim)), (axis,), (axis,))
    sizes = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return lax.gather(x, as_index(indices)[:, None], numbers, sizes, mode="clip")


def scatter(x: Array, indices: Array, updates: Array, *, axis: int, op: str) -> Array:
    numbers = lax.ScatterDimensionNumbers(tuple(range(1, x.ndim)), (axis,), (axis,))
    return SCATTERS[op](x, as_index(indices)[:, None], updates, numbers, mode="drop")


def put_along_axis(x: Array, indices: Array, values: Array, *, axis: int, op: str) -> Array:
    shape = (*x.shape[:axis], indices.shape[axis], *x.shape[axis + 1 :])
    place = list(jnp.indices(shape))
    place[axis] = jnp.broadcast_to(as_index(indices), shape)
    return getattr(x.at[tuple(place)], op.replace("mul", "multiply"))(jnp.broadcast_to(values, shape), mode="drop")


def take_along_axis(x: Array, indices: Array, *, axis: int) -> Array:
    indices = as_index(indices)
    return jnp.take_along_axis(x, jnp.maximum(indices, -x.shape[axis]), axis, mode="clip")


def top_values(x: Array, *, k: int, axis: int, descending: bool) -> Array:
    """lax.top_k puts -0 below +0, so this goes by a stable sort."""
    turned = (axis,) if descending else ()
    return lax.slice_in_dim(lax.rev(lax.sort(lax.rev(x, turned), axis), turned), 0, k, axis=axis)


def top_indices(x: Array, *, k: int, axis: int, descending: bool) -> Array:
    return lax.slice_in_dim(jnp.argsort(x, axis, descending=descending), 0, k, axis=axis).astype(np.int32)


def dynamic_slice(x: Array, *starts: Array, sizes: list[int]) -> Array:
    return lax.dynamic_slice(x, [as_index(start) for start in starts], sizes, allow_negative_indices=False)


def dynamic_update_slice(x: Array, update: Array, *starts: Array) -> Array:
    return lax.dynamic_update_slice(x, update, [as_index(start) for start in starts], allow_negative_indices=False)


def convolve(x: Array, w: Array, *, config: dict[str, list[int]]) -> Array:
    numbers = lax.ConvDimensionNumbers(*(tuple(config[spec]) for spec in ("LHSSpec", "RHSSpec", "OutSpec")))
    padding = list(zip(config["PadLow"], config["PadHigh"], strict=True))
    dilations = config["LHSDilation"], config["RHSDilation"]
    return lax.conv_general_dilated(x, w, config["Strides"], padding, *dilations, numbers)


# Functions that are missing here have plax's name in lower case.
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Maximum": lax.max,
    "Minimum": lax.min,
    "Remainder": lax.rem,
    # JAX cannot differentiate a scalar bound.
    "Clamp": lambda lo, x, hi: lax.clamp(jnp.broadcast_to(lo, x.shape), x, jnp.broadcast_to(hi, x.shape)),
    "ConvertElementType": lambda x, dtype: lax.convert_element_type(x, DTYPES[dtype]),
    "Reshape": lambda x, shape: lax.reshape(x, shape),
    "Transpose": lambda x, perm: lax.transpose(x, perm),
    # JAX wants the dims in ascending order.
    "BroadcastInDim": lambda x, shape, dims: lax.broadcast_in_dim(
        lax.transpose(x, np.argsort(dims).tolist()), shape, sorted(dims)
    ),
    "Reverse": lambda x, dims: lax.rev(x, dims),
    "Slice": lambda x, start, limit, strides: lax.slice(x, start, limit, strides),
    "Pad": lambda x, value, low, high, interior: lax.pad(x, value, list(zip(low, high, interior, strict=True))),
    "Concatenate": lambda *xs, axis: lax.concatenate(xs, axis),
    "Stack": lambda *xs, axis: jnp.stack(xs, axis),
    "Gather": gather,
    "Scatter": scatter,
    "ScatterAdd": scatter,
    "TakeAlongAxis": take_along_axis,
    "PutAlongAxis": put_along_axis,
    "DynamicSlice": lambda x, starts, sizes: dynamic_slice(x, *starts, sizes=sizes),
    "DynamicSliceAt": dynamic_slice,
    "DynamicUpdateSlice": lambda x, update, starts: dynamic_update_slice(x, update, *starts),
    "DynamicUpdateSliceAt": dynamic_update_slice,
    "Sort": top_values,
    "Argsort": top_indices,
    "TopKValues": top_values,
    "TopKIndices": top_indices,
    "Argmax": lambda x, axis: lax.argmax(x, axis, np.int32),
    "Argmin": lambda x, axis: lax.argmin(x, axis, np.int32),
    "ReduceSum": reduction(lax.reduce_sum),
    "ReduceProd": reduction(lax.reduce_prod),
    "ReduceMax": reduction(lax.reduce_max),
    "ReduceMin": reduction(lax.reduce_min),
    "ReduceWindow": reduce_window,
    "DotGeneral": lambda a, b, contract, batch: lax.dot_general(a, b, (contract, batch)),
    "ConvGeneral": convolve,
    "Conv2d": convolve,
}


def widened(x: Array) -> Array:
    """plax rounds an F16 or BF16 result once, where XLA also rounds the steps of a sum or a gradient."""
    return x.astype(np.float32) if NAMES[x.dtype] in ("F16", "BF16") else x


def answer(question: dict[str, Any]) -> dict[str, Any]:
    function = FUNCTIONS.get(question["op"]) or getattr(lax, question["op"].lower())
    attrs = question["attrs"] or {}
    inputs = [decode(wire) for wire in question["inputs"]]
    # JAX differentiates a window only if it can see that the initial value is the identity.
    constants = [inputs.pop()[()]] if attrs.pop("neutral", False) else []
    try:
        result = jax.eval_shape(lambda *arrays: function(*arrays, *constants, **attrs), *inputs)
    except (TypeError, ValueError) as error:
        return {"refusal": str(error)}

    def call(*arrays: Array) -> Array:
        return function(*map(widened, [*arrays, *constants]), **attrs).astype(result.dtype)

    def pull_back(cotangent: Array, *arrays: Array) -> tuple[Array, Array]:
        # The value that vjp gives is computed otherwise for some scatters, and loses the sign of zero.
        return call(*arrays), jax.vjp(call, *arrays)[1](cotangent)

    cotangent = question["cotangent"] and decode(question["cotangent"])
    if cotangent is not None and cotangent.shape == result.shape:
        try:
            value, gradients = (pull_back if question["op"] in EAGER else jax.jit(pull_back))(cotangent, *inputs)
        except (NotImplementedError, TypeError, ValueError) as error:
            return {"value": encode(jax.jit(call)(*inputs)), "noGradient": str(error)}
        wires = [encode(g) if g.dtype in NAMES else None for g in gradients]
        return {"value": encode(value), "gradients": wires + [None] * len(constants)}
    return {"value": encode(jax.jit(call)(*inputs))}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
