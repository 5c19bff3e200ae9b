"""Writes graphs of one node with ONNX Runtime's answers, for TestRecordedCases in oa/onnx.

They cover what the node tests leave out: older opsets, every type, empty and scalar tensors, and awkward attributes.
Where ONNX Runtime lacks a kernel or refuses the node, the answer is that of the onnx package's reference.
"""

import argparse
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from node_cases import write_case
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from tensor_nodes import FAMILIES, Fixed, Node


def model_of(node: Node) -> tuple[Any, dict[str, Any]]:
    names = ["" if value is None else f"x{i}" for i, value in enumerate(node.inputs)]
    named = list(zip(names, node.inputs, strict=True))
    feed = {name: np.asarray(value) for name, value in named if name and not isinstance(value, Fixed)}
    outputs = [f"y{i}" for i in range(node.outputs)]
    graph = helper.make_graph(
        [helper.make_node(node.op, names, outputs, **node.attributes)],
        node.op,
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value.array, name) for name, value in named if isinstance(value, Fixed)],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", node.opset)], ir_version=10), feed


def answer(node: Node, model: Any, feed: dict[str, Any]) -> tuple[str, Any]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    # ONNX Runtime's transforms lose three digits, and it returns float8 as bytes. Neither's errors have a common class.
    if node.op not in ("DFT", "STFT") and node.attributes.get("to", 0) < TensorProto.FLOAT8E4M3FN:
        with suppress(Exception):
            return "onnxruntime", ort.InferenceSession(model.SerializeToString(), options).run(None, feed)
    with suppress(Exception):
        return "reference", ReferenceEvaluator(model).run(None, feed)
    return f"none for {node.op}", None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    sources: Counter[str] = Counter()
    for family in FAMILIES:
        for i, node in enumerate(family()):
            model, feed = model_of(node)
            source, outputs = answer(node, model, feed)
            sources[source] += 1
            if outputs is not None:
                half = any(value.dtype == np.float16 for value in [*feed.values(), *outputs])
                rtol, atol = (4e-3, 4e-3) if half else (1e-4, node.atol)
                write_case(folder, f"{node.op}_{i}_{source}", model, [(feed.values(), outputs)], rtol, atol)
    print("answers:", dict(sources))


if __name__ == "__main__":
    main()
