"""Times published models on the CPU in Scoria and its peers, which take turns, and prints Markdown tables."""

import argparse
import contextlib
import os
import random
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pydoc_data.topics import topics
from typing import Any

import numpy as np

from process import BenchError, Process, Program
from programs import BENCH, KEEP_FREED_MEMORY, output_of

PROMPT = "The volcano had been quiet for three hundred years when"
TOKENS = 64
TEXTS = 256
MEGABYTE = 1e6


def sentences() -> list[str]:
    """English of natural lengths that needs no download: sentences from Python's reference manual."""
    found = {match for topic in topics.values() for match in re.findall(r"[A-Z][^.]+\. ", " ".join(topic.split()))}
    return random.Random(1).sample(sorted(found), TEXTS)


@dataclass
class Workload:
    request: dict[str, Any]
    count: int  # of units in one timing
    unit: str
    peers: list[str]


def decoding(model: str, *peers: str) -> Workload:
    return Workload({"model": model, "prompt": PROMPT, "tokens": TOKENS}, TOKENS - 1, "tokens/s", list(peers))


# Texts are sorted, and a batch takes about this many tokens with its padding: each library's best of 256 to 2048.
BATCH_TOKENS = {"onnxruntime": 256, "torch": 1024}
MINILM = {"model": "sentence-transformers/all-MiniLM-L6-v2", "texts": sentences()}
WORKLOADS = {
    "minilm": Workload(MINILM, TEXTS, "texts/s", ["onnxruntime", "torch"]),
    "gpt2": decoding("openai-community/gpt2", "torch", "llama.cpp"),
    "smollm2": decoding("HuggingFaceTB/SmolLM2-135M-Instruct", "torch"),
}


class Benchmark:
    def __init__(self, options: argparse.Namespace, worker: str, cleanup: contextlib.ExitStack) -> None:
        self.options, self.worker, self.cleanup = options, worker, cleanup
        self.peers: dict[str, Process] = {}
        self.speeds = ["| model | library | median | range | Scoria's median over it |", "|---|---|---|---|---|"]
        self.memory = [
            "| model | weights | cache and activations | 1.3 x weights + those | peak resident |",
            "|---|---|---|---|---|",
        ]

    def start(self, name: str, program: Program) -> Process:
        process = Process(name, program, self.options.threads)
        self.cleanup.callback(process.close)
        return process

    def timer(self, peer: str, workload: Workload, answer: Any) -> Callable[[], float]:
        """Loads and warms a peer, and requires Scoria's answer of it."""
        request = workload.request
        command = [sys.executable, str(BENCH / "models_peers.py"), peer]
        if peer == "llama.cpp":
            import models_llamacpp

            file = models_llamacpp.file_of(request["model"], "F32")
            request, command = request | {"model": str(file), "cache": "F32"}, models_llamacpp.WORKER
        if peer not in self.peers:
            self.peers[peer] = self.start(peer, Program(command, KEEP_FREED_MEMORY))
        process = self.peers[peer]
        process.ask(do="load", **request | ({"precision": "f32", "streams": 1} if "texts" in request else {}))
        run = {"do": "run"} | ({"batch_tokens": BATCH_TOKENS[peer]} if "texts" in request else {})
        if not np.allclose(process.ask(**run)["answer"], answer, rtol=0, atol=1e-4):
            raise BenchError(f"{peer}'s answer differs from Scoria's")
        return lambda: float(process.ask(**run)["seconds"])

    def measure(self, name: str, workload: Workload) -> None:
        # A process for each model, so that the peak memory is that model's.
        scoria = self.start("scoria", Program([self.worker], {"SCORIA_DEVICE": "cpu"}))
        weights = scoria.ask(do="load", **workload.request)["live_bytes"]
        first = scoria.ask(do="run")
        timers: dict[str, Callable[[], float]] = {"scoria": lambda: float(scoria.ask(do="run")["seconds"])}
        for peer in [] if self.options.alone else workload.peers:
            timers[peer] = self.timer(peer, workload, first["answer"])
        rounds = [{key: workload.count / time() for key, time in timers.items()} for _ in range(self.options.rounds)]
        ours = statistics.median(each["scoria"] for each in rounds)
        for library in timers:
            rates = [each[library] for each in rounds]
            median = statistics.median(rates)
            figures = f"{median:.1f} {workload.unit} | {min(rates):.1f} to {max(rates):.1f} | {ours / median:.2f}"
            self.speeds.append(f"| {name} | {library} | {figures} |")
        working = first["peak_bytes"] - weights
        sizes = (weights, working, 1.3 * weights + working, scoria.peak_resident_bytes())
        self.memory.append(f"| {name} | {' | '.join(f'{size / MEGABYTE:.0f} MB' for size in sizes)} |")
        if self.options.profile:
            print(name, *scoria.ask(do="profile")["answer"].splitlines()[: self.options.profile + 1], "", sep="\n")
        scoria.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=["minilm", "gpt2"])
    parser.add_argument("--rounds", type=int, default=3, help="timings of each library")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="also print Scoria's N costliest kernels")
    options = parser.parse_args()
    with contextlib.ExitStack() as cleanup:
        worker = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/modelworker"
        output_of(["go", "build", "-o", worker, "../internal/cmd/modelworker"])
        benchmark = Benchmark(options, worker, cleanup)
        for name in options.only:
            print("Timing", name, file=sys.stderr)
            benchmark.measure(name, WORKLOADS[name])
        print(*benchmark.speeds, "", *benchmark.memory, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"models.py: {error}")
