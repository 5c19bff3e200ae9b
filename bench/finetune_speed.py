"""Times `scoria finetune` with its defaults against transformers with PEFT, and compares their peak resident memory."""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from process import BenchError, Process, Program, environment_for
from programs import BENCH, KEEP_FREED_MEMORY, output_of

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLES, BATCH = 200, 8
# The dtypes of the frozen weights and of the products.
PEERS = {"f32": ("float32", "float32"), "autocast": ("float32", "bfloat16"), "bf16": ("bfloat16", "bfloat16")}
LOSS_TOLERANCE = 0.02  # relative, and BF16's doing
Conversation = list[dict[str, str]]


@dataclass
class Figures:
    tokens_per_second: float
    peak_bytes: int


def conversations() -> list[Conversation]:
    """Orders of one to four items, each of which the assistant confirms in one form."""
    draw = random.Random(1)
    goods = ["apples", "blue pencils", "kettles", "garden chairs", "notebooks", "ropes", "wool socks", "lamps"]
    towns = ["Lisbon", "Oslo", "Nairobi", "Lima", "Osaka", "Cork", "Quebec", "Perth"]
    made = []
    for _ in range(EXAMPLES):
        items = [(draw.randint(2, 99), name) for name in draw.sample(goods, draw.randint(1, 4))]
        town = draw.choice(towns)
        asked = f"Please send {' and '.join(f'{count} {name}' for count, name in items)} to our shop in {town}."
        reply = f"Order for {town}: {'; '.join(f'{name} x{count}' for count, name in items)}. Thank you!"
        made.append([{"role": "user", "content": asked}, {"role": "assistant", "content": reply}])
    return made


def run_scoria(options: argparse.Namespace, examples: list[Conversation], steps: int) -> tuple[dict[str, Any], int]:
    """Returns what the command prints, and its peak resident bytes."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.jsonl")
        data.write_text("".join(json.dumps({"messages": messages}) + "\n" for messages in examples))
        command = [options.scoria, "finetune", "--model", options.model, "--data", str(data), "--out", f"{folder}/out"]
        command += ["--steps", str(steps), "--device", "cpu", "--json", *options.flags.split()]
        child = subprocess.Popen(command, env=environment_for(options.threads), stdout=subprocess.PIPE, text=True)
        printed = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise BenchError(f"scoria finetune ended with status {child.returncode}")
    return json.loads(printed), usage.ru_maxrss * 1024


def run_peer(options: argparse.Namespace, peer: str, examples: list[Conversation], first: dict[str, Any]) -> Figures:
    """Its first step is not timed, and must agree with Scoria's."""
    command = [sys.executable, str(BENCH / "finetune_peer.py"), options.model, *PEERS[peer]]
    program = Program(command, {} if options.plain_malloc else KEEP_FREED_MEMORY)
    with contextlib.closing(Process(peer, program, options.threads)) as process:
        own = process.ask(do="step", batch=examples[:BATCH])
        print(f"{peer}: {own['version']}; first loss {own['loss']:.4f}, Scoria's {first['train_loss']:.4f}")
        if own["parameters"] != first["parameters"] or not abs(first["train_loss"] / own["loss"] - 1) < LOSS_TOLERANCE:
            raise BenchError(f"Scoria and {peer} disagree: {first} against {own}")
        starts = range(BATCH, BATCH * (options.peer_steps + 1), BATCH)
        steps = [process.ask(do="step", batch=examples[start : start + BATCH]) for start in starts]
        speed = sum(step["tokens"] for step in steps) / sum(step["seconds"] for step in steps)
        print(f"{peer}: steps of", *(f"{step['seconds']:.2f}" for step in steps), "seconds", flush=True)
        return Figures(speed, process.peak_resident_bytes())


def compare(options: argparse.Namespace) -> None:
    examples = conversations()
    first, _ = run_scoria(options, examples[:BATCH], 1)
    peers = {peer: run_peer(options, peer, examples, first) for peer in options.peers}
    results, peak = run_scoria(options, examples, options.steps)
    ours = Figures(results["tokens_per_s"], peak)
    print("\n| library | tokens/s | peak resident memory |\n|---|---|---|")
    for name, figures in {"Scoria": ours, **{f"PEFT, {peer}": each for peer, each in peers.items()}}.items():
        print(f"| {name} | {figures.tokens_per_second:.0f} | {figures.peak_bytes / 1e6:.0f} MB |")
    if peers:
        speed = ours.tokens_per_second / max(each.tokens_per_second for each in peers.values())
        memory = ours.peak_bytes / min(each.peak_bytes for each in peers.values())
        print(f"\n{speed:.2f}x the fastest peer (target 2), in {memory:.2f} of the smallest one's memory (target 0.5).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default=MODEL)
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="bf16 is autocast with weights in BF16")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--steps", type=int, default=30, help="Scoria's, all of which are timed")
    add("--peer-steps", type=int, default=3, choices=range(1, EXAMPLES // BATCH), metavar="N", help="after the first")
    add("--plain-malloc", action="store_true", help="leave the peers' allocator alone, which is slower")
    add("--flags", default="", help="more for Scoria, as in --flags='--recompute --quantize q8_0'")
    add("--scoria", help="a build of cmd/scoria (default: build one)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not options.scoria:
            options.scoria = f"{folder}/scoria"
            output_of(["go", "build", "-o", options.scoria, "../cmd/scoria"])
        compare(options)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"finetune_speed.py: {error}")
