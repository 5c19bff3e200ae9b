"""The awkward workloads of `scoria bench sweep` in PyTorch. Each is found by the parts of its name."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

Step = Callable[[], Tensor]
DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F64": torch.float64,
    "I8": torch.int8,
    "I32": torch.int32,
    "I64": torch.int64,
}
MATH: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "exp": lambda x, _: x.exp(),
    "log": lambda _, y: y.log(),
    "sin": lambda x, _: x.sin(),
    "tanh": lambda x, _: x.tanh(),
    "gelu": lambda x, _: functional.gelu(x),
    "pow": lambda x, y: y.pow(x),
    "remainder": torch.fmod,
    "atan2": torch.atan2,
}


def product(_: str, a: Tensor, b: Tensor) -> Step:
    return lambda: a @ b.mT


def transposed(case: str, a: Tensor, b: Tensor) -> Step:
    left, right = case[-2], case[-1]
    return product(case, a.T.contiguous().T if left == "t" else a, b.T.contiguous().T if right == "n" else b)


def typed(case: str, a: Tensor, b: Tensor) -> Step:
    dtype = DTYPES[case.split("_")[-1]]
    return product(case, a[0].to(dtype), b[0].to(dtype))


def math(case: str, x: Tensor, y: Tensor) -> Step:
    name, dtype = case.split("_")
    return partial(MATH[name], x.to(DTYPES[dtype]), y.to(DTYPES[dtype]))


def reduce(case: str, x: Tensor) -> Step:
    name, *_, over = case.split("_")
    axes = [int(axis) for axis in over.split("x")]
    if name in ("argmax", "softmax"):
        return partial(getattr(x, name), axes[0])
    return partial(x.sum if name == "sum" else x.amax, axes)


def arrange(case: str, x: Tensor) -> Step:
    name, number, *_ = case.split("_")
    if name == "top":
        return lambda: x.topk(int(number)).values
    return (lambda: x.sort().values) if name == "sort" else lambda: x.T.contiguous()


def index(case: str, x: Tensor, places: Tensor) -> Step:
    name, axis, places = case.split("_")[0], int(case[-1]), places.long()
    # plax puts the indexed axis first, in a gather's result and a scatter's updates.
    steps: dict[str, Step] = {
        "gather": lambda: x.index_select(axis, places).movedim(axis, 0),
        "scatter": lambda: x.index_add(axis, places, x.movedim(0, axis)),
        "take": lambda: x.gather(axis, places),
        "put": lambda: x.scatter_add(axis, places, x),
    }
    return steps[name]


def experts(_: str, x: Tensor, weights: Tensor, offsets: Tensor) -> Step:
    loads = offsets.diff().long().tolist()

    def step() -> Tensor:
        result = x.new_empty(len(x), weights.shape[1])
        for rows, own, out in zip(x.split(loads), weights, result.split(loads), strict=True):
            torch.mm(rows, own.T, out=out)
        return result

    return step


def depthwise(case: str, x: Tensor, weight: Tensor, shares: Tensor | None = None) -> Step:
    convolve = partial(functional.conv2d, x, weight, None, int(case[-1]), weight.shape[-1] // 2, 1, len(weight))
    if shares is None:
        return convolve
    leaves = [x.requires_grad_(), weight.requires_grad_()]
    return lambda: torch.autograd.grad((convolve() * shares).sum(), leaves)[1]


GROUPS: dict[str, Callable[..., Step]] = {
    **dict.fromkeys(("odd", "skinny", "tiny", "batched"), product),
    "transposed": transposed,
    "dtype": typed,
    "math": math,
    "reduce": reduce,
    "arrange": arrange,
    "index": index,
    "experts": experts,
    "depthwise": depthwise,
}


def sweep_step(workload: str, inputs: list[Tensor]) -> Step | None:
    _, group, case = workload.split("/")
    return GROUPS[group](case, *inputs) if group in GROUPS else None
