"""Times image classifiers on the CPU in Scoria and ONNX Runtime, which take turns, and prints a Markdown table.

Both run in F32, from a decoded 640 by 480 image to its logits. For ONNX Runtime, PIL and NumPy prepare the pixels. The
last figure leaves that out of ONNX Runtime's time, but not out of Scoria's.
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

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from process import BenchError, Process, Program
from programs import KEEP_FREED_MEMORY, output_of

MODELS = {"resnet-50": "microsoft/resnet-50", "vit-base": "google/vit-base-patch16-224"}
EXPORTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scoria" / "onnx"
IMAGES_IN_A_TURN = 16


def export(name: str) -> Path:
    """Returns a folder with the model as PyTorch exports it, and an image."""
    folder = EXPORTS / name
    if (folder / "image.png").exists():
        return folder
    import torch
    from transformers import AutoModelForImageClassification

    folder.mkdir(parents=True, exist_ok=True)
    model, pixels = AutoModelForImageClassification.from_pretrained(MODELS[name]), torch.zeros(1, 3, 224, 224)
    torch.onnx.export(
        model, (pixels,), folder / "model.onnx", input_names=["x"], dynamic_axes={"x": {0: "batch"}}, dynamo=False
    )
    noise = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    Image.fromarray(noise).resize((640, 480)).save(folder / "image.png")
    return folder


def prepared(name: str, image: Image.Image) -> NDArray[np.float32]:
    """What the model's processor does to this image, without transformers' overhead."""
    if name == "resnet-50":
        image = image.resize((341, 256), Image.Resampling.BICUBIC).crop((58, 16, 282, 240))
        mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
    else:
        image = image.resize((224, 224), Image.Resampling.BILINEAR)
        mean = deviation = np.float32(0.5)
    pixels: NDArray[np.float32] = np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C")
    pixels -= 255 * mean
    pixels /= 255 * deviation
    return pixels


def serve_onnx(folder: Path) -> None:
    """Answers as internal/cmd/imageworker does."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    image = Image.open(folder / "image.png").convert("RGB")
    for line in sys.stdin:
        request, seconds, bare = json.loads(line), [], []
        for _ in range(request["calls"]):
            start = time.perf_counter()
            batch = np.stack([prepared(folder.name, image) for _ in range(request["batch"])])
            ready = time.perf_counter()
            logits = session.run(None, {"x": batch})[0]
            bare.append(time.perf_counter() - ready)
            seconds.append(bare[-1] + ready - start)
        print(json.dumps({"seconds": seconds, "bare": bare, "answer": logits[-1].tolist()}), flush=True)


def measure(name: str, batch: int, sides: list[Process], rounds: int) -> str:
    ours, theirs = (side.ask(do="run", batch=batch, calls=1)["answer"] for side in sides)
    if (gap := np.abs(np.subtract(ours, theirs)).max()) > 1e-3:
        raise BenchError(f"ONNX Runtime's logits differ from Scoria's by {gap}")
    seconds: list[list[float]] = [[], [], []]
    for _ in range(rounds):
        own, peer = (side.ask(do="run", batch=batch, calls=max(IMAGES_IN_A_TURN // batch, 1)) for side in sides)
        for times, more in zip(seconds, (own["seconds"], peer["seconds"], peer["bare"]), strict=True):
            times += more
    medians = [statistics.median(times) for times in seconds]
    cells = [f"{1e3 * medians[i]:.1f} ({1e3 * min(seconds[i]):.1f})" for i in range(2)]
    ratios = [f"{median / medians[0]:.2f}" for median in medians[1:]]
    return f"| {name} | {batch} | {' | '.join(cells + ratios)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=["resnet-50"])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--rounds", type=int, default=5, help="turns of each library")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="also print Scoria's N costliest kernels")
    parser.add_argument("--worker", help="internal/cmd/imageworker, if it is built already")
    parser.add_argument("--serve-onnx", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve_onnx:
        serve_onnx(options.serve_onnx)
        return
    rows = ["| model | batch | Scoria, median (best) ms | ONNX Runtime | Scoria's speed over it | over its bare run |"]
    rows.append("|---" * 6 + "|")
    with contextlib.ExitStack() as cleanup:
        if not (worker := options.worker):
            worker = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/imageworker"
            output_of(["go", "build", "-o", worker, "../internal/cmd/imageworker"])
        for name in options.only:
            folder = export(name)
            programs = {
                "scoria": Program([worker], {"SCORIA_DEVICE": "cpu"}),
                "onnxruntime": Program([sys.executable, __file__, "--serve-onnx", str(folder)], KEEP_FREED_MEMORY),
            }
            sides = [Process(library, program, options.threads) for library, program in programs.items()]
            for side in sides:
                cleanup.callback(side.close)
            sides[0].ask(do="load", model=MODELS[name], image=str(folder / "image.png"))
            for batch in options.batches:
                rows.append(measure(name, batch, sides, options.rounds))
                if options.profile:
                    kernels = sides[0].ask(do="profile", batch=batch, calls=1)["answer"].splitlines()
                    print(*kernels[: options.profile + 1], "", sep="\n")
    print(*rows, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"models_images.py: {error}")
