"""Times GGUF files on the CPU in Scoria and a native llama.cpp, which take turns, and prints Markdown tables."""

import argparse
import contextlib
import itertools
import os
import random
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf

from models_llamacpp import DENSE, MOE, WORKER, file_of
from process import BenchError, Process, Program
from programs import BENCH, KEEP_FREED_MEMORY, Programs

MEGABYTE = 1e6
MODELS = {"bf16": (DENSE, "BF16"), "q8_0": (DENSE, "Q8_0"), "q4_0": (DENSE, "Q4_0"), "moe": (MOE, "Q4_K_M")}


@dataclass
class Row:
    prompt: int
    steps: int  # of decoding. With none, the prompt is what is timed.
    streams: int = 1  # Several are timed from their one-token prompts on.

    def request(self) -> dict[str, Any]:
        """Each prompt is new, so that no cache of prefixes can help."""
        if self.streams > 1:
            return {"streams": [[random.randrange(100, 20000)] for _ in range(self.streams)], "tokens": self.steps}
        return {"ids": random.choices(range(100, 20000), k=self.prompt), "tokens": self.steps + 1}

    def rate(self, reply: dict[str, Any]) -> float:
        return self.steps * self.streams / reply["seconds"] if self.steps else self.prompt / reply["prompt_seconds"]


ROWS = {"prefill": Row(512, 0), "decode": Row(1, 64), "deep": Row(2048, 32), "streams": Row(1, 32, 16)}


def sizes_of(path: Path) -> tuple[float, int]:
    """The bytes of the weights that one token needs, and of a position in an F16 cache."""
    file = gguf.GGUFReader(path)
    settings = {key.partition(".")[2]: field for key, field in file.fields.items()}
    tensors = {tensor.name: tensor for tensor in file.tensors}

    def setting(name: str, otherwise: int = 1) -> int:
        return int(settings[name].contents()) if name in settings else otherwise

    shares = {name: setting("expert_used_count") / setting("expert_count") for name in tensors if "_exps" in name}
    shares |= {"token_embd.weight": "output.weight" not in tensors, "position_embd.weight": 0}
    heads = setting("attention.head_count")
    head_width = setting("attention.key_length", setting("embedding_length") // heads)
    width = setting("attention.head_count_kv", heads) * head_width
    return sum(shares.get(name, 1) * int(t.n_bytes) for name, t in tensors.items()), 4 * width * setting("block_count")


class Benchmark:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.programs = Programs(folder, "cpu", options.threads, options.worker or folder / "modelworker")
        if not options.worker:
            self.programs.go("modelworker", BENCH.parent / "internal/cmd/modelworker")
        self.bandwidth = self.programs.peaks()["read_gbs"] if {"decode", "deep"} & set(options.rows) else 0
        self.speeds = ["| file | row | Scoria, tokens/s | llama.cpp | ratio | its range | of the read bandwidth |"]
        self.speeds.append("|---|---|---|---|---|---|---|")
        self.memory = ["| file | size | cache | 1.15 x size + cache + 100 MB | peak resident |"]
        self.memory.append("|---|---|---|---|---|")

    def start(self, cleanup: contextlib.ExitStack, name: str, program: Program, **job: object) -> Process:
        process = Process(name, program, self.options.threads)
        cleanup.callback(process.close)
        process.ask(do="load", **job)
        return process

    def compare(self, row: Row, scoria: Process, peers: list[Process]) -> tuple[float, str]:
        """Returns Scoria's median, and the table's cells. llama.cpp reads the tokens that Scoria drew."""
        ours: list[float] = []
        theirs: list[list[float]] = [[] for _ in peers]
        for _ in range(self.options.rounds):
            request = row.request()
            reply = scoria.ask(do="run", **request)
            ours.append(row.rate(reply))
            for peer, rates in zip(peers, theirs, strict=True):
                rates.append(row.rate(peer.ask(do="run", follow=reply["answer"], **request)))
        median = statistics.median(ours)
        if not peers:
            return median, f"{median:.1f} | | |"
        best = max(theirs, key=statistics.median)
        ratios, peer_median = [a / b for a, b in zip(ours, best, strict=True)], statistics.median(best)
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        return median, f"{median:.1f} | {peer_median:.1f} | {median / peer_median:.2f} | {spread}"

    def measure(self, path: Path) -> None:
        weight_bytes, position_bytes = sizes_of(path)
        rows = {name: ROWS[name] for name in self.options.rows}
        with contextlib.ExitStack() as cleanup:
            scoria = self.start(cleanup, "scoria", self.programs.program("scoria"), model=str(path))
            # llama.cpp counts with the better of its two kinds of attention.
            llama, kinds = Program(WORKER, KEEP_FREED_MEMORY), () if self.options.alone else (False, True)
            peers = {
                n: [self.start(cleanup, "llama.cpp", llama, model=str(path), flash=flash, places=n) for flash in kinds]
                for n in {row.streams for row in rows.values()}
            }
            for process in (scoria, *itertools.chain(*peers.values())):
                process.ask(do="run", **Row(64, 4).request())
            for name, row in rows.items():
                rate, cells = self.compare(row, scoria, peers[row.streams])
                read = rate * (weight_bytes + position_bytes * (row.prompt + row.steps / 2)) / 1e9
                share = (
                    f"{read / self.bandwidth:.0%} of {self.bandwidth:.0f} GB/s"
                    if row.steps and row.streams == 1
                    else ""
                )
                self.speeds.append(f"| {path.stem} | {name} | {cells} | {share} |")
                print(self.speeds[-1], file=sys.stderr)
                if self.options.profile:
                    lines = scoria.ask(do="profile", **row.request())["answer"].splitlines()
                    print(*lines[: self.options.profile + 1], "", sep="\n", file=sys.stderr)
            size, cache = path.stat().st_size, position_bytes * max(row.prompt + row.steps for row in rows.values())
            figures = (size, cache, 1.15 * size + cache + 100 * MEGABYTE, scoria.peak_resident_bytes())
            self.memory.append(f"| {path.stem} | {' | '.join(f'{each / MEGABYTE:.0f} MB' for each in figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"GGUF files, or some of {', '.join(MODELS)}")
    about_rows = "a prompt of 512 tokens; decoding; decoding after 2,048 tokens; 16 concurrent calls"
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help=about_rows)
    parser.add_argument("--rounds", type=int, default=3, help="timings of each library")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--alone", action="store_true", help="leave out llama.cpp")
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="also print Scoria's N costliest kernels")
    parser.add_argument("--worker", type=Path, help="a build of internal/cmd/modelworker")
    options = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options, Path(folder))
        for name in options.models:
            benchmark.measure(file_of(*MODELS[name]) if name in MODELS else Path(name))
    print(*benchmark.speeds, "", *benchmark.memory, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"models_gguf.py: {error}")
