"""Times MiniLM behind `scoria serve` against other libraries in their own process, each at every precision it has."""

import argparse
import contextlib
import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from models import MINILM, TEXTS
from process import BenchError, Process, Program, environment_for
from programs import BENCH, KEEP_FREED_MEMORY, output_of

Run = Callable[[], dict[str, Any]]  # gives the seconds, and the first vectors as the answer

FLAGS = {"f32": [], "bf16": ["--precision", "bf16"], "q8_0": ["--quantize", "q8_0"], "int8": ["--precision", "int8"]}
PEERS = [
    *(f"openvino:{precision}" for precision in ("f32", "bf16", "int8", "int8+bf16")),
    *(f"onnxruntime:{precision}" for precision in ("f32", "int8")),
    *(f"torch:{precision}" for precision in ("f32", "bf16", "int8")),
]
# A peer below this has not done the same job.
LEAST_COSINE = 0.9


def served(scoria: str, flags: list[str], options: argparse.Namespace, cleanup: contextlib.ExitStack) -> Run:
    """A run lasts from writing the request to having parsed the reply."""
    command = [scoria, "serve", "--model", str(MINILM["model"]), "--device", "cpu", "--listen", "127.0.0.1:0", *flags]
    environment = environment_for(options.threads) | {"SCORIA_CPU_ISA": options.isa}
    server = cleanup.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True))
    cleanup.callback(server.kill)
    addresses = (re.search(r"url=http://(\S+)", line) for line in server.stderr or [])
    address = next((found[1] for found in addresses if found), None)
    if address is None:
        raise BenchError(f"scoria serve ended with status {server.wait()}")

    def run() -> dict[str, Any]:
        start = time.perf_counter()
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            body = json.dumps({"model": MINILM["model"], "input": MINILM["texts"]})
            connection.request("POST", "/v1/embeddings", body, {"Content-Type": "application/json"})
            reply = json.load(connection.getresponse())
        if "data" not in reply:
            raise BenchError(f"scoria serve answered {reply}")
        return {"seconds": time.perf_counter() - start, "answer": [entry["embedding"] for entry in reply["data"]]}

    return run


def tuned(peer: str, options: argparse.Namespace, cleanup: contextlib.ExitStack) -> tuple[str, Run]:
    """Finds the peer's best size of batch, and whether its threads should share a batch or take one each."""
    library, precision = peer.split(":")
    program = Program([sys.executable, str(BENCH / "models_peers.py"), library], KEEP_FREED_MEMORY)
    trials = []
    for streams in options.streams or {1, options.threads}:
        process = Process(peer, program, options.threads)
        cleanup.callback(process.close)
        process.ask(do="load", precision=precision, streams=streams, **MINILM)
        for tokens in options.batch_tokens:
            seconds = min(process.ask(do="run", batch_tokens=tokens)["seconds"] for _ in range(2))
            trials.append((seconds, streams, tokens, process))
    _, streams, tokens, best = min(trials, key=lambda trial: trial[0])
    for other in {trial[3] for trial in trials} - {best}:
        other.close()
    return f"{library} | {precision} | {streams} of {tokens} tokens", lambda: best.ask(do="run", batch_tokens=tokens)


def report(runs: dict[str, Run], rounds: int) -> None:
    answers = {name: np.array(run()["answer"]) for name, run in runs.items()}
    exact = next(iter(answers.values()))
    cosines = {name: float((each * exact[: len(each)]).sum(axis=1).min()) for name, each in answers.items()}
    if wrong := [name for name, cosine in cosines.items() if not cosine > LEAST_COSINE]:
        raise BenchError(f"the vectors of {wrong[0]} differ from Scoria's")
    timings = [{name: TEXTS / run()["seconds"] for name, run in runs.items()} for _ in range(rounds)]
    medians = {name: statistics.median(each[name] for each in timings) for name in runs}
    print(
        "| library | precision | batches at once | texts/s | range | least cosine to F32 |\n|---|---|---|---|---|---|"
    )
    for name, median in medians.items():
        rates = [each[name] for each in timings]
        print(f"| {name} | {median:.0f} | {min(rates):.0f} to {max(rates):.0f} | {cosines[name]:.4f} |")
    ours = max(median for name, median in medians.items() if name.startswith("scoria"))
    if theirs := [median for name, median in medians.items() if not name.startswith("scoria")]:
        print(f"\nScoria's best is {ours / max(theirs):.2f} times the others' best.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=7, help="timings of each, which take turns")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--streams", type=int, nargs="+", help="batches at once to try; 1 and the threads by default")
    parser.add_argument("--batch-tokens", type=int, nargs="+", default=[128, 256, 512, 1024, 2048], help="sizes to try")
    parser.add_argument("--isa", default="", help="Scoria's instruction set, such as avx2")
    options = parser.parse_args()
    with contextlib.ExitStack() as cleanup:
        scoria = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/scoria"
        output_of(["go", "build", "-o", scoria, "../cmd/scoria"])
        runs = {f"scoria | {name} |": served(scoria, flags, options, cleanup) for name, flags in FLAGS.items()}
        for peer in options.peers:
            print("Tuning", peer, file=sys.stderr)
            runs.update([tuned(peer, options, cleanup)])
        report(runs, options.rounds)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"models_encoders.py: {error}")
