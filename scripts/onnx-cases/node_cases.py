"""Writes the node tests of the onnx package into a folder, for TestRecordedCases in oa/onnx.

A case is NAME.onnx and NAME.json. The values are in JSON, so that the loader under test does not read them.
"""

import argparse
import base64
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases


def described(value: Any) -> dict[str, Any] | None:
    """A sequence is a list, and an optional is its element or None. Narrow types are widened, as Scoria holds them."""
    if value is None:
        return None
    if isinstance(value, list):
        return {"sequence": [described(item) for item in value]}
    if isinstance(value, dict):
        values = np.array(list(value.values()), np.float32)
        return {"keys": described(np.array(list(value))), "values": described(values)}
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    if array.dtype.kind in "OSU":
        texts = [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
        return {"type": "STRING", "shape": array.shape, "strings": texts}
    name = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(array.dtype))
    if name.startswith(("FLOAT4", "FLOAT6", "FLOAT8")):
        array = array.astype(np.float32)
    elif name.endswith(("INT2", "INT4")):
        array = array.astype(np.int8)
    return {"type": name, "shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def operators(nodes: Any) -> Iterator[str]:
    for node in nodes:
        yield node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from operators(attribute.g.node)


def write_case(folder: Path, name: str, model: Any, runs: Any, rtol: float, atol: float) -> None:
    """Each run is the inputs and the outputs, in the graph's order."""

    def named(declared: Any, values: Any) -> dict[str, Any]:
        return {info.name: described(value) for info, value in zip(declared, values, strict=False)}

    graph = model.graph
    case = {
        "operators": sorted(set(operators(graph.node))),
        "rtol": rtol,
        "atol": atol,
        "runs": [{"inputs": named(graph.input, given), "outputs": named(graph.output, want)} for given, want in runs],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    (folder / f"{name}.json").write_text(json.dumps(case))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    # Some cases overflow or divide by zero on purpose.
    warnings.simplefilter("ignore", RuntimeWarning)
    for case in collect_testcases():
        write_case(folder, case.name.removeprefix("test_"), case.model, case.data_sets, case.rtol, case.atol)


if __name__ == "__main__":
    main()
