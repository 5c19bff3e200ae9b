"""Records random blocks with the numbers that Python's gguf reads from them, and llama.cpp's error on a sample."""

import ctypes
import json
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

HERE = Path(__file__).parent
NAMES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1"]
NAMES += ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4"]
GGML = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib/libggml-base.so"))
GGML.ggml_quantize_chunk.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]


def random_blocks(kind: gguf.GGMLQuantizationType, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    length, size = gguf.GGML_QUANT_SIZES[kind]
    while True:
        blocks = random.integers(0, 256, size * {1: 16, 32: 4, 256: 1}[length], dtype=np.uint8)
        with np.errstate(all="ignore"):
            values = gguf.dequantize(blocks, kind)
        if np.isfinite(values).all():
            return blocks, values


def squared_error(kind: gguf.GGMLQuantizationType, sample: np.ndarray) -> float:
    blocks = np.zeros(gguf.quant_shape_to_byte_shape(sample.shape, kind), np.uint8)
    GGML.ggml_quantize_chunk(kind, sample.ctypes.data, blocks.ctypes.data, 0, 1, sample.size, None)
    return float(np.square(gguf.dequantize(blocks, kind) - sample, dtype=np.float64).sum())


def main() -> None:
    random = np.random.default_rng(0)
    sample = (random.standard_t(6, 8192) * 0.02).astype(np.float16)
    sample.tofile(HERE / "sample.f16")
    with (HERE / "formats.jsonl").open("w") as out:
        for name in NAMES:
            kind = gguf.GGMLQuantizationType[name]
            blocks, values = random_blocks(kind, random)
            error = squared_error(kind, sample.astype(np.float32))
            recorded = {"blocks": blocks.tobytes().hex(), "values": values.tobytes().hex()}
            print(json.dumps({"name": name, "id": kind, "error": error} | recorded), file=out)


if __name__ == "__main__":
    main()
