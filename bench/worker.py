"""Runs workloads in one Python library on behalf of compare.py. internal/worker describes the protocol.

usage: worker.py MODULE [OPTION...]    MODULE has a class Library, which takes the options.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
LEAST_SAMPLES = 3
TINY_ADD_CALLS = 1000
MOE_TOP_K = {"moe_e8": 2, "moe_e64": 8}


@dataclass
class Job:
    step: Callable[[], object]  # returns when the work is done
    answer: Callable[[], Any]  # anything that NumPy can convert


class Library(Protocol):
    def version(self) -> str: ...

    def load(self, workload: str, inputs: list[Array]) -> Job | None: ...


def kind_of(workload: str) -> str:
    """Workloads of one kind differ only in their inputs."""
    workload = workload.removeprefix("gpu/")
    if workload.startswith(("f16_gemm_", "bf16_gemm_")):
        return workload.rpartition("_")[0]
    return "gemm" if workload.startswith(("gemm_", "gemv_")) else workload


def read_inputs(folder: Path) -> list[Array]:
    shapes = json.loads((folder / "shapes.json").read_text())
    return [np.fromfile(folder / f"input{i}.f32", np.float32).reshape(shape) for i, shape in enumerate(shapes)]


def repeat(step: Callable[[], object], budget: float, least: int) -> list[float]:
    seconds: list[float] = []
    end = time.perf_counter() + budget
    while len(seconds) < least or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return seconds


def serve(module: str, *options: str) -> None:
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    library: Library = importlib.import_module(module).Library(*options)
    job = None
    for line in sys.stdin:
        request = json.loads(line)
        reply: dict[str, object]
        if request["do"] == "version":
            reply = {"version": library.version()}
        elif request["do"] == "load":
            folder = Path(request["folder"])
            job = library.load(request["workload"], read_inputs(folder))
            if job:
                np.asarray(job.answer(), np.float32).tofile(folder / request["answer"])
            reply = {"supported": job is not None}
        elif request["do"] == "time" and job:
            repeat(job.step, request["seconds"] / 5, 1)
            reply = {"times": repeat(job.step, request["seconds"], LEAST_SAMPLES)}
        else:
            sys.exit(f"unexpected request: {line}")
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
