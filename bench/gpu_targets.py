"""Measures the four figures that Scoria aims at on an H100, and prints each beside its target."""

import argparse
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from process import BenchError
from programs import Programs, output_of
from rows import GPU_TARGETS, rows_for

H100_GB_PER_S = 3350.0  # of the SXM board, as NVIDIA states it


def own_rate(scoria: Path, workload: str, key: str) -> float:
    return float(json.loads(output_of([str(scoria), "bench", "--device", "vulkan", "--json", workload]))[key])


def times_pytorch(worker: Path, name: str) -> float:
    from arena import Arena  # the other figures need no NumPy

    threads = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        programs = Programs(Path(folder), "vulkan", threads, worker)
        row = next(row for row in rows_for(programs.workloads(), "vulkan", False) if row.name == name)
        with contextlib.closing(Arena(programs.program, threads, 7, 0.1)) as arena:
            measured = arena.measure(row)
    if measured is None:
        raise BenchError("PyTorch has no such workload")
    return measured.ratio


def show(title: str, unit: str, target: float, measure: Callable[[], float]) -> bool:
    """Returns whether there is a figure."""
    try:
        figure = measure()
    except (BenchError, ImportError) as error:
        print(f"target: {title:24} unmeasured: {error}", flush=True)
        return False
    verdict = "met" if figure >= target else "MISSED"
    print(f"target: {title:24} {figure:.2f} {unit}, against {target:g}: {verdict}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="a folder with scoria and benchworker")
    parser.add_argument("--bandwidth", type=float, default=H100_GB_PER_S, help="in GB/s (default: %(default)s)")
    arguments = parser.parse_args()
    if not arguments.bandwidth > 0:
        parser.error("--bandwidth must be positive")
    scoria, worker = arguments.programs.resolve() / "scoria", arguments.programs / "benchworker"

    def decoding() -> float:
        return 100 * own_rate(scoria, "model/decode_7b", "gb_per_s") / float(arguments.bandwidth)

    measured = [
        show("F16 GEMM", "TFLOP/s", 165, lambda: own_rate(scoria, "gpu/f16_gemm_8192", "gflop_per_s") / 1000),
        show("F32 GEMM", "times cuBLAS", GPU_TARGETS["gpu/gemm_4096"], lambda: times_pytorch(worker, "gpu/gemm_4096")),
        show("default training step", "times PyTorch", GPU_TARGETS["train"], lambda: times_pytorch(worker, "train")),
        show("4-bit decoding, 7B", f"% of {arguments.bandwidth:g} GB/s", 60, decoding),
    ]
    return 0 if all(measured) else 1


if __name__ == "__main__":
    sys.exit(main())
