"""Prints answers.json: each collective and its gradients, as JAX's shard_map gives them on four host devices."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)

Array = Any
Spec = list[list[str]]
FOLDS = {"mul": jnp.prod, "max": jnp.max, "min": jnp.min}

# Each case takes its argument and its weights from the start of these. Small integers keep the answers short.
VALUES, WEIGHTS = np.random.default_rng(0).choice([-3, -2, -1, 1, 2, 3], (2, 192))


@dataclass
class Case:
    mesh: list[int]
    op: str
    shape: list[int]  # of the whole argument
    inSpec: Spec
    outSpec: Spec
    axes: list[str]  # of the mesh, along which the collective works
    groups: list[list[int]] | None = None
    combiner: str = "add"
    dims: list[int] = field(default_factory=list)


def collective(case: Case, x: Array) -> Array:
    axes, groups = tuple(case.axes), {"axis_index_groups": case.groups}
    # JAX has no product across replicas and no gradient for pmax and pmin, so those are spelled out.
    if case.combiner != "add" and case.op == "AllReduce":
        return FOLDS[case.combiner](lax.all_gather(x, axes, **groups), axis=0)
    if case.combiner != "add":
        size = len(case.groups[0]) if case.groups else lax.axis_size(axes)
        parts = jnp.stack(jnp.split(x, size, case.dims[0]))
        return FOLDS[case.combiner](lax.all_to_all(parts, axes, 0, 0, **groups), axis=0)
    match case.op:
        case "AllReduce" | "Psum":
            return lax.psum(x, axes, **groups)
        case "Pmean":
            return lax.pmean(x, axes)
        case "AllGather":
            return lax.all_gather(x, axes, axis=case.dims[0], tiled=True, **groups)
        case "AllToAll":
            return lax.all_to_all(x, axes, *case.dims, tiled=True, **groups)
        case "ReduceScatter":
            return lax.psum_scatter(x, axes, scatter_dimension=case.dims[0], tiled=True, **groups)
    return x + lax.axis_index(axes)


def loss(y: Array) -> Array:
    return jnp.sum(WEIGHTS[: y.size].reshape(y.shape) * y * y)


def answer(case: Case) -> dict[str, Any]:
    names = ("x", "y")[: len(case.mesh)]
    mesh = Mesh(np.reshape(jax.devices()[: math.prod(case.mesh)], case.mesh), names)

    def mapped(f: Any, out_spec: Spec) -> Any:
        given, made = (PartitionSpec(*(tuple(over) or None for over in spec)) for spec in (case.inSpec, out_spec))
        return jax.shard_map(f, mesh=mesh, in_specs=given, out_specs=made, check_vma=False)

    whole = mapped(lambda x: collective(case, x), case.outSpec)
    gradient = jax.grad(lambda x: loss(whole(x)))
    functions = {
        "value": whole,
        "gradient": gradient,
        "second": jax.grad(lambda x: loss(gradient(x))),
        "inside": mapped(jax.grad(lambda x: loss(collective(case, x))), [list(names)]),
    }
    x = jnp.float32(VALUES[: math.prod(case.shape)].reshape(case.shape))
    answers = jax.jit(lambda x: {name: f(x) for name, f in functions.items()})(x)
    if case.op == "AllReduce" and case.combiner in ("max", "min"):
        direct = getattr(lax, "p" + case.combiner)
        extreme = mapped(lambda x: direct(x, tuple(case.axes), axis_index_groups=case.groups), case.outSpec)
        np.testing.assert_array_equal(jax.jit(extreme)(x), answers["value"])
    return asdict(case) | {name: {"shape": y.shape, "values": shortest(y)} for name, y in answers.items()}


def shortest(y: Array) -> list[float]:
    return [int(v) if v.is_integer() else float(str(v)) for v in np.asarray(y).flat]


def collectives(mesh: list[int], axes: list[str], size: int, groups: list[list[int]] | None = None) -> Iterator[Case]:
    """Every collective among groups of that size, with each replica's part and result side by side."""
    spec, replicas = [["x", "y"][: len(mesh)]], math.prod(mesh)
    calls: list[tuple[str, str, list[int], list[int]]] = [
        *(("AllReduce", combiner, [], [1, 3]) for combiner in ("add", *FOLDS)),
        ("AllGather", "add", [0], [1, 3]),
        ("AllGather", "add", [1], [2, 1]),
        ("AllToAll", "add", [0, 1], [size, 2]),
        ("AllToAll", "add", [1, 0], [2, size]),
        ("AllToAll", "add", [1, 1], [2, size]),
        ("ReduceScatter", "add", [0], [size, 2]),
        ("ReduceScatter", "add", [1], [2, size]),
        ("ReduceScatter", "max", [1], [2, size]),
    ]
    if groups is None and (len(axes) == 1 or axes == spec[0]):
        calls += [(op, "add", [], [1, 3]) for op in ("Psum", "Pmean", "AxisIndex")]
    for op, combiner, dims, (rows, columns) in calls:
        yield Case(mesh, op, [rows * replicas, columns], spec, spec, axes, groups, combiner, dims)


def cases() -> Iterator[Case]:
    for replicas in (2, 3, 4):
        yield from collectives([replicas], ["x"], replicas)
        yield Case([replicas], "Pmean", [2, replicas], [[], ["x"]], [], ["x"])
        yield Case([replicas], "AllGather", [replicas, 2], [["x"]], [], ["x"], dims=[0])
        yield Case([replicas], "ReduceScatter", [replicas, 2], [], [["x"]], ["x"], dims=[0])
    yield from collectives([4], ["x"], 2, [[3, 0], [1, 2]])
    yield Case([3], "AllReduce", [3, 2], [["x"]], [["x"]], ["x"], [[0, 2], [1]])
    for axes in (["x"], ["y"], ["x", "y"]):
        yield from collectives([2, 2], axes, 2 ** len(axes))
    yield Case([2, 2], "AllGather", [4, 2], [["x", "y"]], [["x", "y"]], ["y", "x"], dims=[1])
    yield Case([2, 2], "Psum", [4, 6], [["x"], ["y"]], [["x"]], ["y"])
    yield Case([2, 2], "Psum", [2, 4], [[], ["y"]], [], ["x", "y"])
    yield Case([2, 2], "AxisIndex", [2, 4, 3], [[], ["y", "x"]], [["y"], [], ["x"]], ["x"])


if __name__ == "__main__":
    rows = ",\n".join(json.dumps(answer(case), separators=(",", ":")) for case in cases())
    head = {"version": 1, "jax": jax.__version__, "values": VALUES.tolist(), "weights": WEIGHTS.tolist()}
    print(json.dumps(head, separators=(",", ":")).removesuffix("}") + f',"cases":[\n{rows}\n]}}')
