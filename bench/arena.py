"""Times the libraries of a row in alternation, after checking that their answers agree."""

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from process import BenchError, Process, Program
from results import Measured
from rows import Row
from worker import Array, kind_of

TOLERANCE = 1e-4
F16_TOLERANCE = 2**-11  # one rounding of the result
BF16_TOLERANCE = 2**-8
EXACT = ("sort", "topk", "tiny_add")
# A peer this many times slower than the best one cannot decide the ratio, so one round is enough.
OUT_OF_THE_RACE = 3


def disagreement(workload: str, ours: Array, theirs: Array) -> float:
    """Returns the relative error in the 2-norm, or fails if it is too large."""
    if ours.shape != theirs.shape:
        raise BenchError(f"{ours.size} values against {theirs.size}")
    if workload == "normal":
        # The generators differ, so the samples' quantiles are compared, and no error is recorded.
        levels = np.linspace(0.01, 0.99, 99)
        if not np.allclose(np.quantile(ours, levels), np.quantile(theirs, levels), rtol=0, atol=0.02):
            raise BenchError("the quantiles differ")
        return 0.0
    error = float(np.sqrt(np.square(ours - theirs).sum(dtype=float) / np.square(theirs).sum(dtype=float)))
    tolerance = F16_TOLERANCE if kind_of(workload) == "f16_gemm" or workload.endswith("_F16") else TOLERANCE
    if workload.startswith("bf16_") or workload.endswith("_BF16"):
        tolerance = BF16_TOLERANCE
    if not error <= (0 if workload in EXACT else tolerance):
        raise BenchError(f"the relative error is {error:.2g}")
    return error


class Arena:
    def __init__(self, program_of: Callable[[str], Program], threads: int, rounds: int, seconds: float) -> None:
        self.program_of, self.threads, self.rounds, self.seconds = program_of, threads, rounds, seconds
        self.processes: dict[str, Process] = {}
        self.versions: dict[str, str] = {}

    def process(self, name: str) -> Process:
        if name not in self.processes:
            self.processes[name] = Process(name, self.program_of(name), self.threads)
            self.versions[name] = self.processes[name].ask(do="version")["version"]
        return self.processes[name]

    def end(self, *names: str) -> None:
        for name in names:
            if name in self.processes:
                self.processes.pop(name).close()

    def close(self) -> None:
        self.end(*self.processes)

    def load(self, row: Row) -> dict[str, float]:
        """Returns the error of each peer that has the workload. Scoria goes first, and writes the inputs."""
        errors = {}
        with tempfile.TemporaryDirectory() as folder:

            def answer_of(name: str) -> Array | None:
                reply = self.process(name).ask(do="load", workload=row.workload.name, folder=folder, answer=name)
                return np.fromfile(Path(folder, name), np.float32) if reply["supported"] else None

            ours = answer_of(row.ours)
            for peer in row.peers:
                if ours is not None and (theirs := answer_of(peer)) is not None:
                    try:
                        errors[peer] = disagreement(row.workload.name, ours, theirs)
                    except BenchError as error:
                        raise BenchError(f"Scoria and {peer} disagree: {error}") from None
        return errors

    def measure(self, row: Row) -> Measured | None:
        """Returns None if no chosen peer has the workload."""
        if row.trains:
            self.end(row.ours, *row.peers)  # peak memory needs new processes
        errors = self.load(row)
        if not errors:
            return None
        medians: dict[str, list[float]] = {name: [] for name in (row.ours, *errors)}
        racing, engine_bytes = list(medians), 0
        for _ in range(self.rounds):
            for name in racing:
                reply = self.process(name).ask(do="time", seconds=self.seconds)
                medians[name].append(statistics.median(reply["times"]) / max(row.workload.calls, 1))
                engine_bytes = reply.get("peak_bytes", engine_bytes)
            bar = OUT_OF_THE_RACE * min(min(medians[peer]) for peer in errors)
            # Reversed, so that a drift in the machine's speed favours no one.
            racing = [name for name in reversed(racing) if name == row.ours or min(medians[name]) < bar]

        seconds = {name: statistics.median(times) for name, times in medians.items()}
        memory = {name: self.process(name).peak_resident_bytes() for name in seconds} | {"engine": engine_bytes}
        w = row.workload
        ours = seconds.pop(row.ours)
        return Measured(
            w.summary, w.flops, w.bytes, row.target, ours, seconds, max(errors.values()), memory if row.trains else {}
        )
