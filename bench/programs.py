"""Builds the programs that a run needs, each on first use, and says how to start them."""

import json
import subprocess
import sys
from pathlib import Path

from process import BenchError, Program, environment_for
from rows import Workload

BENCH = Path(__file__).resolve().parent
# Left alone, glibc sometimes returns each large result to the kernel, and page faults then make a peer up to four times
# slower. Scoria keeps freed memory in a pool, so the peers are told to keep theirs.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40), "MALLOC_ARENA_MAX": "1"}


def output_of(command: list[str], folder: Path = BENCH, environment: dict[str, str] | None = None) -> str:
    try:
        return subprocess.run(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchError(f"{Path(command[0]).name} failed: {error}") from None


def python(module: str, *options: str, **environment: str) -> Program:
    return Program([sys.executable, str(BENCH / "worker.py"), module, *options], KEEP_FREED_MEMORY | environment)


class Programs:
    def __init__(self, folder: Path, device: str, threads: int, worker: Path | None) -> None:
        self.folder, self.device, self.environment = folder, device, environment_for(threads)
        self.worker = (
            str(worker.resolve()) if worker else self.go("benchworker", BENCH.parent / "cmd/internal/benchworker")
        )

    def go(self, name: str, package: Path, **environment: str) -> str:
        program = self.folder / name
        if not program.exists():
            output_of(["go", "build", "-o", str(program)], package, self.environment | environment)
        return str(program)

    def program(self, name: str) -> Program:
        if name in ("gonum", "gomlx"):
            return Program([self.go("gopeers", BENCH / "gopeers", GOEXPERIMENT="simd"), name])
        return {
            "scoria": Program([self.worker], {"SCORIA_DEVICE": self.device}),
            "scoria_avx2": Program([self.worker], {"SCORIA_DEVICE": "cpu", "SCORIA_CPU_ISA": "avx2"}),
            "numpy": python("peer_numpy"),
            "haswell": python("peer_numpy", OPENBLAS_CORETYPE="Haswell"),
            "jax": python("peer_jax", JAX_PLATFORMS="cpu"),
            "torch": python("peer_torch"),
            "torch_compile": python("peer_torch", "cpu", "compile"),
            "torch_cuda": python("peer_torch", "cuda"),
        }[name]

    def workloads(self, sweeps: bool = False) -> list[Workload]:
        groups = ["sweep"] if sweeps else [] if self.device == "cpu" else ["*", "gpu"]
        listed = json.loads(output_of([self.worker, "-list", *groups]))
        return [Workload(**{key.lower(): value for key, value in entry.items()}) for entry in listed]

    def peaks(self) -> dict[str, float]:
        program = self.folder / "peaks"
        if not program.exists():
            output_of(["cc", "-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-o", str(program), "peaks.c"])
        peaks: dict[str, float] = json.loads(output_of([str(program)], environment=self.environment))
        return peaks
