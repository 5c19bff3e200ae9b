"""Writes the fixtures of oa/npy and oa/safetensors with NumPy and Hugging Face's safetensors. Run it from the root."""

import json
from pathlib import Path

import numpy as np
import torch
from numpy.lib.format import write_array
from safetensors.torch import save_file

DTYPES = {
    "Bool": torch.bool,
    "U8": torch.uint8,
    "U16": torch.uint16,
    "U32": torch.uint32,
    "U64": torch.uint64,
    "I8": torch.int8,
    "I16": torch.int16,
    "I32": torch.int32,
    "I64": torch.int64,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F32": torch.float32,
    "F64": torch.float64,
}


def write_safetensors(folder: Path) -> None:
    counting = torch.arange(6).reshape(2, 3)
    tensors = {name: counting.to(dtype).clone() for name, dtype in DTYPES.items()}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}
    save_file(tensors, folder / "dtypes.safetensors", {"format": "pt"})

    shards = {
        "model-1.safetensors": {"a": counting.float()},
        "model-2.safetensors": {"b": -counting, "eight": counting.to(torch.float8_e4m3fn)},
    }
    for file, shard in shards.items():
        save_file(shard, folder / file, {"format": "pt"})
    index = {"weight_map": {name: file for file, shard in shards.items() for name in shard}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index) + "\n")


def write_npy(folder: Path) -> None:
    counting = np.arange(24).reshape(2, 3, 4)
    for name, dtype in DTYPES.items():
        if dtype != torch.bfloat16:
            np.save(folder / name, torch.from_numpy(counting).to(dtype).numpy())
    np.save(folder / "scalar", np.float32(0))
    np.save(folder / "vector", np.arange(3, dtype="f4"))
    np.save(folder / "empty", np.zeros((0, 3), "f4"))
    np.save(folder / "fortran", np.asfortranarray(counting.astype("f4")))
    np.save(folder / "big-endian", counting.astype(">f2"))
    np.save(folder / "fortran-big-endian", np.asfortranarray(counting.astype(">i8")))
    np.save(folder / "complex", np.zeros(1, "c8"))
    np.save(folder / "fields", np.zeros(1, [("x", "f4")]))
    for major in 2, 3:
        with (folder / f"version-{major}.npy").open("wb") as file:
            write_array(file, counting.astype("f4"), (major, 0))


if __name__ == "__main__":
    write_safetensors(Path("oa/safetensors/testdata"))
    write_npy(Path("oa/npy/testdata"))
