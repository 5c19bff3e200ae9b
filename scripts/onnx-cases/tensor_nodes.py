"""The nodes that tensor_cases.py records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from onnx import helper

RNG = np.random.default_rng(1)
LOWEST, HIGHEST = -(2**63), 2**63 - 1
FLOATS = ["float32", "float16", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
WIDE = [*FLOATS, "int32", "int64"]
ALL = [*FLOATS, *INTEGERS, "bool", "object"]
SHAPES: list[tuple[int, ...]] = [(), (0,), (2, 0, 3), (3, 1, 5)]
AWKWARD = [
    0,
    -0.0,
    1e-20,
    -1e-5,
    0.5,
    -0.5,
    1,
    -1,
    1.5,
    2.5,
    -2.5,
    20,
    -20,
    88.9,
    -100,
    1e10,
    -1e30,
    np.inf,
    -np.inf,
    np.nan,
]


@dataclass
class Fixed:
    """An input that is stored in the file."""

    array: Any


class Node:
    def __init__(
        self, op: str, opset: int, *inputs: Any, outputs: int = 1, atol: float = 1e-5, **attributes: Any
    ) -> None:
        self.op, self.opset, self.inputs, self.outputs, self.atol = op, opset, inputs, outputs, atol
        self.attributes = {name: value for name, value in attributes.items() if value is not None}


def data(shape: Sequence[int], dtype: str = "float32", low: int = -9, high: int = 10) -> Any:
    if dtype in FLOATS:
        return np.asarray(RNG.normal(size=shape), dtype)
    whole = np.asarray(RNG.integers(max(low, 0) if dtype[0] == "u" else low, high, shape))
    if dtype == "object":
        return whole.astype(str).astype(object)
    return np.asarray(whole > 0 if dtype == "bool" else whole, dtype)


def any_bits(shape: Sequence[int], dtype: str) -> Any:
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def ints(values: Any) -> Fixed | None:
    return None if values is None else Fixed(np.array(values, np.int64))


def listing(op: str, opset: int, since: int, x: Any, name: str, values: Any, **attributes: Any) -> Node:
    """A node whose list was an attribute before it became an input."""
    if opset < since:
        return Node(op, opset, x, **{name: values}, **attributes)
    return Node(op, opset, x, ints(values), **attributes)


def elementwise() -> Iterator[Node]:
    functions = """Abs Neg Sign Ceil Floor Round Reciprocal Sqrt Exp Log Erf Asin Acos Atan Sinh Cosh Tanh Asinh
        Acosh Atanh IsNaN IsInf Relu Sigmoid Softplus Softsign HardSigmoid LeakyRelu ThresholdedRelu Elu Selu Shrink"""
    for op in functions.split():
        yield Node(op, 11, np.array(AWKWARD, np.float32))
    for op, dtype in product([*functions.split(), "Sin", "Cos", "Tan", "Mish", "HardSwish", "Gelu", "Celu"], FLOATS):
        yield Node(op, 22, data(SHAPES[RNG.integers(4)], dtype))
    for op, dtype in product(["Abs", "Neg", "Sign", "Relu", "Shrink", "BitwiseNot"], INTEGERS[:4]):
        yield Node(op, 18, data([9], dtype))
    for op, dtype in product(["Add", "Sub", "Mul", "Max", "Min", "Equal", "Less", "GreaterOrEqual"], FLOATS + INTEGERS):
        yield Node(op, 16, data([3, 1, 4], dtype), data([5, 1], dtype))
    for op, shape in product(["Add", "Div", "Sum", "Mean", "Max", "Pow", "PRelu"], SHAPES):
        yield Node(op, 11, data(shape), data([1] * len(shape)))
    for dtype in INTEGERS:
        a, b = any_bits([6, 1], dtype), any_bits([5], dtype)
        yield from (Node(op, 18, a, b) for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "Add", "Mul", "Less"])
        yield from (Node("BitShift", 28, a, data([40], dtype, -2, 67), direction=way) for way in ["LEFT", "RIGHT"])
        divisors = np.array([3, 7, 1] if dtype[0] == "u" else [3, -7, 1], dtype)
        yield Node("Div", 14, a, divisors)
        yield from (Node("Mod", 13, data([9, 1], dtype), divisors, fmod=fmod) for fmod in (0, 1))
    for base, exponent in product(WIDE, repeat=2):
        yield Node("Pow", 15, data([7, 1], "int64").astype(base), np.array([0, 1, 2, 3], exponent))
    for power in [0.5, -0.5, 2, -1, 3, 0]:
        yield Node("Pow", 13, np.array([0, 0.25, 3, -2, 1e10], np.float32), Fixed(np.array(power, np.float32)))
    yield Node("Pow", 15, np.arange(50) ** 2, np.array(0.5, np.float32))
    yield Node("Clip", 6, data([9]), min=-0.5)
    for dtype, (low, high) in product(WIDE, [(-1, 1), (None, 0), (0, None), (1, -1)]):
        yield Node("Clip", 13, data([9], dtype), *(None if x is None else np.array(x, dtype) for x in (low, high)))
    for source, target in product(ALL, repeat=2):
        x = data([7], source, low=0)
        yield Node(
            "Cast", 13, abs(x) * 9 if source in FLOATS else x, to=helper.np_dtype_to_tensor_dtype(np.dtype(target))
        )
    spread = np.concatenate(
        [np.arange(-1000, 1000) / 2, np.arange(999) / 2**12, np.arange(999) / 2**19, np.arange(99) * 1024]
    )
    for to, saturate in product(range(17, 21), (0, 1)):
        yield Node("Cast", 25, spread.astype(np.float32), to=to, saturate=saturate, atol=0)
    yield from (Node("Cast", 28, spread.astype(np.float32), to=to, atol=0) for to in (23, 27, 28))
    for dtype in ALL:
        yield Node("Where", 16, data([3, 1], "bool"), data([4], dtype), data([], dtype))


def shapes() -> Iterator[Node]:
    for dtype in ALL:
        x = data([2, 1, 4], dtype)
        yield Node("Reshape", 13, x, ints([0, -1]))
        yield Node("Transpose", 11, x)
        yield Node("Expand", 13, x, ints([3, 1, 2, 1]))
        yield Node("Tile", 13, x, ints([2, 3, 2]))
        yield Node("Concat", 11, x, data([2, 0, 4], dtype), x, axis=-2)
        yield Node("Slice", 13, x, ints([-1]), ints([LOWEST]), ints([-1]), ints([-2]))
        yield Node("Gather", 13, x, data([2, 3], "int32", -4, 4), axis=-1)
        yield Node("ScatterND", 13, x, np.array([[-1, 0]]), data([1, 4], dtype))
        yield Node("Compress", 11, x, np.array([True, False, True]), axis=2)
        yield Node("Unique", 11, data([30], dtype), outputs=4, sorted=0)
        if dtype != "object":
            yield Node("Trilu", 14, data([2, 3, 4], dtype), np.array(1), upper=0)
            yield Node("Pad", 13, x, ints([0, 1, -1, 1, 0, 2]), data([], dtype))
            yield Node("NonZero", 13, x)
            yield Node(
                "ConstantOfShape",
                11,
                np.array([2, 3]),
                value=helper.make_tensor("", helper.np_dtype_to_tensor_dtype(x.dtype), [1], [1]),
            )
    for shape, opset in product(SHAPES, (11, 21)):
        x, rank = data(shape), len(shape)
        yield from (Node(op, opset, x) for op in ["Shape", "Size", "Squeeze", "Transpose", "Identity"])
        yield from (Node("Flatten", opset, x, axis=axis) for axis in range(-rank, rank + 1))
        yield listing("Unsqueeze", opset, 13, x, "axes", [-1, 0])
        yield Node("Reshape", opset, x, np.array([-1, 1]))
        yield Node("Tile", opset, x, ints(range(rank)))
        yield Node("Expand", opset, x, ints([0] + [1] * rank))
        if rank:
            yield from (Node("NonZero", opset, x), Node("Unique", opset, x, outputs=4))
    yield Node("Reshape", 14, data([0, 3, 4]), ints([0, -1]))
    yield Node("Reshape", 14, data([0, 3, 4]), ints([3, 0]), allowzero=1)
    yield from (Node("Shape", 15, data([1, 2, 3]), start=a, end=b) for a, b in product([-9, -1, 0, 2, 9], repeat=2))
    bounds = [LOWEST, -7, -5, -1, 0, 2, 5, 2**31]
    for start, end, step in product([*bounds, HIGHEST], bounds, [1, 2, -1, -3, HIGHEST // 2, LOWEST // 2]):
        yield Node("Slice", 11, data([2, 5]), ints([start]), ints([end]), ints([1]), ints([step]))
    yield Node("Slice", 13, data([0, 5]), ints([-1, 1]), ints([LOWEST, HIGHEST]), None, ints([-1, 2]))
    yield Node("Slice", 9, data([4, 5]), starts=[1, -3], ends=[9, -1])
    for opset, sizes in product((11, 13), (None, [0, 2, 4])):
        yield listing("Split", opset, 13, data([2, 6]), "split", sizes, axis=-1, outputs=3)
    yield Node("Split", 18, data([7, 2]), num_outputs=3, outputs=3)
    for mode, pads in product(["constant", "reflect", "edge", "wrap"], [[1, 2, 2, 0], [0, -1, 0, 2], [0, 9, 0, 11]]):
        yield Node("Pad", 19, data([3, 5]), ints(pads), mode=mode)
    yield Node("Pad", 18, data([3, 5]), ints([1, 2]), None, ints([-1]))
    yield Node("Pad", 10, data([3, 5]), pads=[0, 1, 2, 0], value=1.5)
    for dtype, bounded in product(["float32", "int16", "int64"], [(0, 5, 2), (5, 0, 1), (5, -5, -3), (3, 3, 1)]):
        yield Node("Range", 11, *(np.array(x, dtype) for x in bounded))
    yield Node("Range", 11, *(np.array(x, np.float32) for x in (0, 0.3, 0.1)))
    yield Node("Range", 11, *(np.array(x) for x in (2**60, 2**60 + 4096, 1024)))
    yield from (Node("Trilu", 14, data([3, 4]), np.array(k), upper=up) for k, up in product([-(2**40), -1, 9], (0, 1)))
    yield from (Node("EyeLike", 11, data([3, 4]), k=k, dtype=7) for k in (-9, -1, 2))
    yield from (Node("OneHot", 11, data([2, 3], "int64"), ints(5), data([2]), axis=axis) for axis in (-3, 1, -1))
    yield from (Node("DepthToSpace", 11, data([2, 18, 2, 3]), blocksize=3, mode=mode) for mode in ("DCR", "CRD"))
    yield Node("SpaceToDepth", 11, data([2, 2, 6, 9]), blocksize=3)
    yield Node("CenterCropPad", 18, data([5, 4, 3]), ints([2, 6]), axes=[0, -1])
    yield Node("ReverseSequence", 11, data([3, 4, 2]), np.array([0, 4, 2]), batch_axis=0, time_axis=1)


def indexing() -> Iterator[Node]:
    x = data([3, 4, 5])
    for axis in (0, 1, -1):
        n = x.shape[axis]
        for shape in SHAPES:
            indices = data(shape, "int64", -n, n)
            yield from (Node("Gather", 11, x, given, axis=axis) for given in (indices, Fixed(indices)))
        yield from (Node("Gather", 13, x, ints(run), axis=axis) for run in ([0, 1, 2], [-2, -1], [-1, 0]))
        for shape in [(7, 7, 7), (2, 3, 2), (3, 4, 5), (1, 2, 1), (0, 2, 2)]:
            shape = tuple(size if i == axis % 3 else min(size, x.shape[i]) for i, size in enumerate(shape))
            indices = data(shape, "int64", -n, n)
            yield Node("GatherElements", 11, x, indices, axis=axis)
            for how, dtype in product(["none", "add", "mul", "min", "max", "mean"], ["float32", "int64", "int8"]):
                opset = 29 if how == "mean" else 18
                yield Node(
                    "ScatterElements",
                    opset,
                    data(x.shape, dtype),
                    indices,
                    data(shape, dtype),
                    axis=axis,
                    reduction=how,
                )
        yield from (Node("Unique", 11, data([9, 2, 3], "int8", 0, 2), axis=axis, sorted=s, outputs=4) for s in (0, 1))
        for k, largest, dtype in product((0, 2), (0, 1), WIDE):
            yield Node("TopK", 11, data(x.shape, dtype), ints([k]), axis=axis, largest=largest, outputs=2)
    for batch, length, count in product((0, 1), (1, 2), (0, 4)):
        yield Node("GatherND", 12, x, data([3, count, length], "int64", -3, 3), batch_dims=batch)
    for length, how in product((1, 2, 3), ["add", "max"]):
        yield Node(
            "ScatterND", 18, x, data([2, 4, length], "int64", -3, 3), data([2, 4, *x.shape[length:]]), reduction=how
        )
    yield Node("Compress", 11, x, np.zeros(7, bool))


def reductions() -> Iterator[Node]:
    for name in ["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]:
        op, since = "Reduce" + name, 13 if name == "Sum" else 18
        for opset, axes, keep in product((11, 13, 18), (None, [-1], [2, 0]), (0, 1)):
            yield listing(op, opset, since, abs(data([2, 3, 4])), "axes", axes, keepdims=keep)
        yield from (Node(op, 18, abs(data([3, 4], dtype)) + np.array(1, dtype), ints([1])) for dtype in WIDE)
        yield from (Node(op, 18, abs(data([2, 3])), ints([]), noop_with_empty_axes=noop) for noop in (0, 1))
        yield from (Node(op, 18, abs(data([]))), Node(op, 18, data([0, 3]), ints([1])))
        if name != "Mean":  # the mean of nothing is undefined
            yield Node(op, 18, data([0, 3]), ints([0]))
    yield Node(
        "ReduceLogSumExp", 18, np.array([[1e4, 1e4], [-np.inf, -np.inf], [-1e4, -np.inf]], np.float32), ints([1])
    )
    for op, axis, last, dtype in product(["ArgMax", "ArgMin"], (0, -1), (0, 1), ["float32", "int32", "uint8"]):
        yield Node(op, 13, data([5, 6], "int8", 0, 3).astype(dtype), axis=axis, select_last_index=last, keepdims=last)
    for op, exclusive, reverse, dtype in product(["CumSum", "CumProd"], (0, 1), (0, 1), ["float32", "int64"]):
        for shape in ([5, 3], [0, 3], [1, 0]):
            yield Node(op, 26, data(shape, dtype), np.array(-2), exclusive=exclusive, reverse=reverse)
    for op, opset, given in product(["Softmax", "LogSoftmax", "Hardmax"], (11, 13), (None, 0, 1, -1)):
        yield from (Node(op, opset, data(shape), axis=given) for shape in ([2, 3, 4], [0, 3, 4]))
    for op, how, ignored in product(
        ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"], ["none", "sum", "mean"], (None, 1)
    ):
        yield Node(
            op, 13, data([3, 4, 5]), data([3, 5], "int64", 0, 4), abs(data([4])), reduction=how, ignore_index=ignored
        )


def products() -> Iterator[Node]:
    pairs = [
        ([4], [4]),
        ([4], [2, 4, 3]),
        ([2, 3, 4], [4]),
        ([2, 1, 3, 4], [5, 4, 2]),
        ([3, 0], [0, 2]),
        ([0, 3], [3, 2]),
    ]
    for (left, right), dtype in product(pairs, [*WIDE, "uint32"]):
        yield Node("MatMul", 13, data(left, dtype), data(right, dtype))
    for turn_a, turn_b, bias in product((0, 1), (0, 1), (None, [], [5], [3, 1], [3, 5])):
        a, b = data([3, 4][:: 1 - 2 * turn_a]), Fixed(data([4, 5][:: 1 - 2 * turn_b]))
        yield Node(
            "Gemm", 11, a, b, None if bias is None else data(bias), transA=turn_a, transB=turn_b, alpha=0.5, beta=-2.0
        )
    equations = {
        "ij,jk": [[3, 4], [4, 2]],
        "...ii->...i": [[2, 3, 3]],
        "bA, b->": [[2, 3], [2]],
        "i,j,k->kij": [[2], [3], [4]],
    }
    for (equation, operands), dtype in product(equations.items(), WIDE):
        yield Node("Einsum", 12, *(data(shape, dtype) for shape in operands), equation=equation)
    yield from (Node("Det", 11, data(shape) / 4) for shape in ([1, 1], [2, 3, 5, 5], [0, 2, 2], [40, 40]))
    yield Node("Det", 11, np.array([[[0, 1], [1, 0]], [[0, 1], [0, 2]]], np.float32))
    for length, parts, inverse in product((1, 7, 16, 1000, 1031, 2 * 521), (1, 2), (0, 1)):
        yield Node("DFT", 17, data([2, length, parts]), inverse=inverse, atol=1e-4)
    for length in (6, 9, 12):
        yield Node("DFT", 20, data([9, 2, 1]), ints(length), ints(0), onesided=1)
        yield Node("DFT", 20, data([2, 5, 2]), ints(length), onesided=1, inverse=1)
        yield Node("STFT", 17, data([2, 40, 1]), ints(5), data([length]), onesided=length % 2)
        for op, periodic in product(["HannWindow", "HammingWindow", "BlackmanWindow"], (0, 1)):
            yield Node(op, 17, np.array(length), periodic=periodic)
    yield Node("MelWeightMatrix", 17, ints(80), ints(400), ints(16000), np.float32(0), np.float32(8000))


def images() -> Iterator[Node]:
    for rank, _ in product((1, 2, 3), range(40)):

        def draw(low: int, high: int, count: int = rank) -> list[int]:
            return [int(x) for x in RNG.integers(low, high, count)]

        space, kernel, strides, groups = draw(7, 11), draw(2, 4), draw(1, 4), int(RNG.integers(1, 3))
        auto = str(RNG.choice(["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
        same, ceil, flag = auto.startswith("SAME"), *draw(0, 2, 2)
        pads, dilations = draw(0, 2, 2 * rank) if auto == "NOTSET" else None, None if same else draw(1, 3)
        place: dict[str, Any] = {"kernel_shape": kernel, "strides": strides, "pads": pads, "auto_pad": auto}
        x = data([2, 4, *space])
        yield Node(
            "Conv", 11, x, data([6, 4 // groups, *kernel]), data([6]), group=groups, dilations=dilations, **place
        )
        extra = [int(RNG.integers(stride)) for stride in strides]
        weights, bias = data([4, 2, *kernel]), data([2 * groups])
        yield Node(
            "ConvTranspose", 11, x, weights, bias, group=groups, dilations=dilations, output_padding=extra, **place
        )
        if auto == "NOTSET":
            sizes = [(n - 1) * s + k + d for n, s, k, d in zip(space, strides, kernel, draw(-3, 1), strict=True)]
            yield Node("ConvTranspose", 11, x, weights, strides=strides, output_shape=sizes)
        if same:  # ONNX Runtime crops the input of a pool whose stride exceeds its kernel
            place["strides"] = [min(pair) for pair in zip(strides, kernel, strict=True)]
        yield Node("MaxPool", 12, x, dilations=dilations, ceil_mode=ceil, storage_order=flag, outputs=2, **place)
        yield Node("MaxPool", 12, data(x.shape, "int8"), ceil_mode=ceil, **place)
        yield Node("AveragePool", 11, x, ceil_mode=ceil, count_include_pad=flag, **place)
        yield Node("AveragePool", 19, x, ceil_mode=ceil, count_include_pad=1 - ceil, dilations=dilations, **place)
        yield Node("LpPool", 18, x, p=flag + 2, ceil_mode=ceil, dilations=dilations, **place)
    for dtype, batch in product(FLOATS, (0, 2)):
        x, vectors = data([batch, 4, 5, 6], dtype), [abs(data([4], dtype)) for _ in range(4)]
        yield Node("Conv", 11, x, data([3, 4, 3, 3], dtype), pads=[1] * 4)
        yield from (Node(op, 11, x, kernel_shape=[2, 2]) for op in ["MaxPool", "AveragePool"])
        yield from (Node(op, 11, x) for op in ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
        yield from (Node("BatchNormalization", opset, x, *vectors) for opset in (11, 15))
        yield Node("InstanceNormalization", 11, x, *vectors[:2])
        yield Node("GroupNormalization", 21, x, *vectors[:2], num_groups=2)
        yield Node("MeanVarianceNormalization", 13, x, axes=[2, 3])
        yield Node("LRN", 11, x, size=3, alpha=0.5)
        yield from (Node("LpNormalization", 11, x, p=p, axis=1) for p in (1, 2))
        for axis, scale in [(-1, [6]), (2, [5, 6]), (1, [6]), (-1, [4, 1, 6])]:
            yield Node("LayerNormalization", 17, x, data(scale, dtype), data(scale, dtype), axis=axis, outputs=3)
            yield Node("RMSNormalization", 23, x, data(scale, dtype), axis=axis)
        yield from (Node("Dropout", opset, x) for opset in (11, 13))
    x = data([2, 4, 7, 8])
    yield Node("BatchNormalization", 15, x, *(abs(data([4])) for _ in range(4)), training_mode=1, outputs=3)
    regions = np.array([[0, 0, 0, 15, 13], [1, 3, 2, 9, 5], [1, -6, 4, 30, 4], [0, 20, 20, 30, 30]], np.float32)
    yield Node("MaxRoiPool", 11, x, regions, pooled_shape=[2, 3], spatial_scale=0.5)
    yield Node(
        "Col2Im", 18, data([2, 12, 20]), ints([7, 6]), ints([2, 3]), strides=[2, 1], pads=[1, 0, 1, 1], dilations=[2, 1]
    )
    given = [x, data([6, 2, 2, 3]), data([2, 24, 4, 6]) * 2, data([6]), data([2, 12, 4, 6])]
    yield Node("DeformConv", 19, *given, group=2, offset_group=2, strides=[2, 1], pads=[1, 1, 1, 1], dilations=[1, 2])


FAMILIES = [elementwise, shapes, indexing, reductions, products, images]
