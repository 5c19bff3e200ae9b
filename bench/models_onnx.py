"""Times ONNX files on the CPU in Scoria and ONNX Runtime, which take turns, and prints a Markdown table.

The files and their inputs are those of scripts/models/onnx_exports.py, and `make check-onnx` compares the answers.
Inputs and outputs stay in each library's own tensors. In the row of new lengths, neither has seen a call's shape.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from safetensors.numpy import load_file, save_file

from process import BenchError, Process, Program
from programs import KEEP_FREED_MEMORY, output_of

# Each model's cases, by their numbers.
CASES = {
    "minilm": [0, 1, 2],
    "minilm-quantized": [0, 1, 2],
    "resnet-50": [0, 1],
    "vit-base": [0],
    "whisper-encoder": [0],
    "whisper-decoder": [0],
    "whisper-decoder-past": [0],
    "mobilenet": [0],
    "detector": [0],
    "lstm": [0],
    "piper": [0],
}
SECONDS_IN_A_TURN = 0.15


def serve_onnx() -> None:
    """Answers as internal/cmd/onnxworker does."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    for line in sys.stdin:
        request, seconds = json.loads(line), []
        if request["do"] == "load":
            start = time.perf_counter()
            session = onnxruntime.InferenceSession(request["model"], options, ["CPUExecutionProvider"])
            seconds.append(time.perf_counter() - start)
        cases = {path: load_file(path) for path in set(request.get("inputs", []))}
        for path in request.get("inputs", []):
            start = time.perf_counter()
            session.run(None, cases[path])
            seconds.append(time.perf_counter() - start)
        print(json.dumps({"seconds": seconds}), flush=True)


def row(label: str, sides: list[Process], turns: list[list[str]]) -> str:
    seconds: list[list[float]] = [[], []]
    for inputs in turns:
        for times, side in zip(seconds, sides, strict=True):
            times += side.ask(do="run", inputs=inputs)["seconds"]
    ours, theirs = (statistics.median(times) for times in seconds)
    return f"| {label} | {1e3 * ours:.2f} | {1e3 * theirs:.2f} | {theirs / ours:.2f} |"


def repeated(path: Path, sides: list[Process], rounds: int) -> str:
    slowest = max(side.ask(do="run", inputs=[str(path)] * 2)["seconds"][-1] for side in sides)
    shape = list(next(x for name, x in sorted(load_file(path).items(), reverse=True)).shape)
    return row(
        f"{path.parent.name} | {shape}", sides, [[str(path)] * max(int(SECONDS_IN_A_TURN / slowest), 1)] * rounds
    )


def new_lengths(folder: Path, scratch: Path, sides: list[Process]) -> str:
    longest, paths = load_file(folder / "1.in.safetensors"), []
    for length in range(17, 81):
        paths.append(str(scratch / f"{length}.safetensors"))
        save_file({name: x[:, :length].copy() for name, x in longest.items()}, paths[-1])
    return row(f"{folder.name} | new lengths, 17 to 80", sides, [paths[i::4] for i in range(4)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path, help="the folder that onnx_exports.py filled")
    parser.add_argument("--only", nargs="+", default=list(CASES), help="any of its models")
    parser.add_argument("--rounds", type=int, default=7, help="turns of each library")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="also print Scoria's N costliest kernels")
    parser.add_argument("--worker", help="internal/cmd/onnxworker, if it is built already")
    options = parser.parse_args()
    print("| model | input | Scoria, median ms | ONNX Runtime | Scoria's speed over it |", "|---" * 5 + "|", sep="\n")
    with contextlib.ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        if not (worker := options.worker):
            worker = str(scratch / "onnxworker")
            output_of(["go", "build", "-o", worker, "../internal/cmd/onnxworker"])
        programs = {
            "scoria": Program([worker], {"SCORIA_DEVICE": "cpu"}),
            "onnxruntime": Program([sys.executable, __file__, "--serve-onnx"], KEEP_FREED_MEMORY),
        }
        sides = [Process(library, program, options.threads) for library, program in programs.items()]
        for side in sides:
            cleanup.callback(side.close)
        for name in options.only:
            folder = options.exports / name
            for side in sides:
                side.ask(do="load", model=str(folder / "model.onnx"))
            for case in CASES.get(name, [0]):
                path = folder / f"{case}.in.safetensors"
                print(repeated(path, sides, options.rounds), flush=True)
                if options.profile:
                    kernels = sides[0].ask(do="profile", inputs=[str(path)] * 2)["profile"].splitlines()
                    print(*kernels[: options.profile + 1], "", sep="\n")
            if name == "minilm":
                print(new_lengths(folder, scratch, sides), flush=True)


if __name__ == "__main__":
    try:
        if sys.argv[1:] == ["--serve-onnx"]:
            serve_onnx()
        else:
            main()
    except BenchError as error:
        sys.exit(f"models_onnx.py: {error}")
