"""Writes the same content with Python's gguf as one file, and split in two."""

from pathlib import Path

import gguf
import numpy as np

Type = gguf.GGUFValueType
INTEGERS = (Type.UINT8, Type.INT8, Type.UINT16, Type.INT16, Type.UINT32, Type.INT32, Type.UINT64, Type.INT64)
VALUES = dict.fromkeys(INTEGERS, 7) | {Type.FLOAT32: 0.5, Type.FLOAT64: 0.25, Type.BOOL: True, Type.STRING: "é"}


def write(name: str, tensors_a_part: int) -> None:
    out = gguf.GGUFWriter(Path(__file__).with_name(name), "test", split_max_tensors=tensors_a_part)
    for kind, value in VALUES.items():
        out.add_key_value(f"one.{kind.name.lower()}", value, kind)
        out.add_key_value(f"two.{kind.name.lower()}", [value, value], Type.ARRAY, kind)
    counting = np.arange(64, dtype=np.float32).reshape(2, 32) - 31
    counting[:, 0] = 127  # which makes the step of Q8_0 exactly 1
    out.add_tensor("f32", counting[0, :3])
    for name in ("F16", "BF16", "Q8_0"):
        format = gguf.GGMLQuantizationType[name]
        out.add_tensor(name.lower(), gguf.quantize(counting, format), raw_dtype=format)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    write("whole.gguf", 0)
    write("split.gguf", 2)
