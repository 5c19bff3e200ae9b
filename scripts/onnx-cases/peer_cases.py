"""Records ONNX Runtime's answers for settings and sizes that the node tests leave out, as node_cases.py writes them."""

import argparse
import warnings
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from node_cases import write_case
from onnx import helper, numpy_helper
from peer_pipelines import Case, pipelines

rng = np.random.default_rng(1)
np.random.seed(1)


def normal(*shape: int) -> Any:
    return rng.normal(size=shape).astype(np.float32)


def codes(dtype: Any, *shape: int) -> Any:
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def floats(*values: float) -> Any:
    return np.array(values, np.float32)


def single(kind: str, inputs: list[Any], given: int = 1, outputs: int = 1, **attributes: Any) -> Case:
    """A graph of one node, whose first inputs are given at each run, and whose others are constants."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    arrays = [(name, np.asarray(x)) for name, x in zip(names, inputs, strict=True) if name]
    results = [f"y{i}" for i in range(outputs)]
    domain = "ai.onnx.ml" if kind.startswith("Tree") else ""
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, domain=domain, **attributes)],
        kind,
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), None) for n, x in arrays[:given]],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in arrays[given:]],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    label = "_".join([kind, *(value for value in attributes.values() if isinstance(value, str))])
    return label, helper.make_model(graph, opset_imports=opsets, ir_version=10), dict(arrays[:given])


def quantised() -> Iterator[Case]:
    u8, i8 = np.uint8, np.int8
    windows: list[tuple[int, int, dict[str, Any]]] = [
        (3, 1, {"pads": [1, 2, 0, 1], "strides": [2, 1]}),
        (16, 2, {"dilations": [1, 2], "auto_pad": "VALID"}),
        (8, 8, {"auto_pad": "SAME_LOWER"}),
    ]
    for (left, right), given in product([(u8, i8), (u8, u8), (i8, i8)], [1, 9]):
        for rows, depth, columns in [(1, 64, 64), (13, 37, 21), (203, 130, 200)]:
            factors = [codes(left, 2, rows, depth), codes(right, depth, columns)]
            yield single("MatMulInteger", [*factors, codes(left), codes(right, columns)], given)
        for channels, groups, window in windows:
            x, w = codes(left, 2, channels, 9, 10), codes(right, 24, channels // groups, 3, 2)
            scales, bias = rng.uniform(0.01, 0.02, 24).astype(np.float32), rng.integers(-999, 999, 24, np.int32)
            inputs = [x, np.float32(0.1), codes(left), w, scales, codes(right), np.float32(1.5), codes(left), bias]
            yield single("QLinearConv", inputs, given, group=groups, **window)


def recurrent() -> Iterator[Case]:
    time, batch, width, hidden = 75, 3, 5, 4
    tuned = {"activations": ["LeakyRelu", "HardSigmoid"], "activation_alpha": [0.1, 0.3], "activation_beta": [0.4]}
    variants: list[tuple[str, int, dict[str, Any]]] = [
        ("RNN", 1, {}),
        ("GRU", 3, {**tuned, "activations": ["Sigmoid", "LeakyRelu", "HardSigmoid", "Softsign"]}),
        ("GRU", 3, {"clip": 0.7}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {"clip": 0.7}),
        ("LSTM", 4, {"input_forget": 1}),
    ]
    for (kind, gates, attributes), lengths in product(variants, [None, np.array([75, 1, 40], np.int32)]):
        inputs = [normal(time, batch, width), *(normal(2, gates * hidden, size) / 3 for size in (width, hidden))]
        inputs += [normal(2, 2 * gates * hidden), lengths, normal(2, batch, hidden)]
        inputs += [normal(2, batch, hidden), normal(2, 3 * hidden) / 3] if kind == "LSTM" else []
        yield single(kind, inputs, 1, 2 + (kind == "LSTM"), hidden_size=hidden, direction="bidirectional", **attributes)


def resampling() -> Iterator[Case]:
    x, modes = normal(2, 3, 10, 13), ["nearest", "linear", "cubic"]
    mappings = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    targets = [[floats(1, 1, 0.7, 2)], [floats(1, 1, 2.5, 0.6)], [None, np.array([2, 3, 23, 4])]]
    for mode, mapping, target in product(modes, mappings, targets):
        yield single("Resize", [x, None, *target], mode=mode, coordinate_transformation_mode=mapping)
    for mode, padding, aligned in product(modes, ["zeros", "border", "reflection"], [0, 1]):
        yield single("GridSample", [x, normal(2, 5, 6, 2)], 2, mode=mode, padding_mode=padding, align_corners=aligned)
    corners = rng.uniform(-2, 14, (3000, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(0, 9, corners.shape)], 1).astype(np.float32)
    for mapping, ratio in product(["half_pixel", "output_half_pixel"], [0, 2]):
        inputs = [x, boxes[:20], rng.integers(0, 2, 20)]
        sizes: dict[str, Any] = {"output_height": 2, "output_width": 3, "sampling_ratio": ratio, "spatial_scale": 0.9}
        yield single("RoiAlign", inputs, 3, coordinate_transformation_mode=mapping, **sizes)
    for limit, centred in product([7, 2**62], [0, 1]):
        inputs = [boxes.reshape(2, -1, 4), normal(2, 3, 1500).round(2), np.array([limit]), floats(0.4), floats(-0.5)]
        yield single("NonMaxSuppression", inputs, 2, center_point_box=centred)


def comparisons() -> Iterator[Case]:
    """Every mode of a branch, on values that meet its threshold or are missing."""
    x = rng.choice(floats(-1, 0, 1, np.nan, np.inf, -np.inf), (300, 3))
    stumps = list(product(["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"], [0, 1], [0.0, 1.0, -np.inf]))
    count = len(stumps)
    for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
        trees = {
            "nodes_treeids": np.repeat(range(count), 3).tolist(),
            "nodes_nodeids": [0, 1, 2] * count,
            "nodes_featureids": rng.integers(0, 3, 3 * count).tolist(),
            "nodes_modes": [mode for kind, _, _ in stumps for mode in (f"BRANCH_{kind}", "LEAF", "LEAF")],
            "nodes_missing_value_tracks_true": np.repeat([stump[1] for stump in stumps], 3).tolist(),
            "nodes_values": np.repeat([stump[2] for stump in stumps], 3).tolist(),
            "nodes_truenodeids": [1, 0, 0] * count,
            "nodes_falsenodeids": [2, 0, 0] * count,
            "target_treeids": np.repeat(range(count), 2).tolist(),
            "target_nodeids": [1, 2] * count,
            "target_ids": rng.integers(0, 20, 2 * count).tolist(),
            "target_weights": normal(2 * count).tolist(),
        }
        yield single("TreeEnsembleRegressor", [x], n_targets=20, aggregate_function=aggregate, **trees)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    cases = chain(quantised(), recurrent(), resampling(), comparisons(), pipelines(rng))
    for number, (name, model, inputs) in enumerate(cases):
        outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
        given = [inputs[info.name] for info in model.graph.input]
        write_case(folder, f"{name}_{number}", model, [(given, outputs)], rtol=1e-4, atol=2e-5)


if __name__ == "__main__":
    main()
