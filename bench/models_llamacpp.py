"""A native build of llama.cpp as a peer. Run as a program, it answers requests as internal/cmd/modelworker does."""

import ctypes
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from process import BenchError
from programs import BENCH, output_of

WORKER = [sys.executable, __file__]
FILES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scoria/gguf-peers"
SCORIA = ["go", "run", "-C", str(BENCH.parent), "./cmd/scoria"]
DENSE = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOE = "ibm-granite/granite-3.1-1b-a400m-instruct"
THREADS = int(os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))
CONTEXT, BATCH = 4096, 2048

QUIET = llama.llama_log_callback(lambda *_: None)  # named, so that it outlives the call
llama.llama_log_set(QUIET, None)
llama.llama_backend_init()


def quantize(source: Path, kind: str, target: Path) -> None:
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, "LLAMA_FTYPE_ALL_F32" if kind == "F32" else f"LLAMA_FTYPE_MOSTLY_{kind}")
    unfinished = target.with_suffix(".part")
    if llama.llama_model_quantize(bytes(source), bytes(unfinished), ctypes.byref(settings)):
        raise BenchError(f"llama.cpp cannot quantise {source.name} to {kind}")
    unfinished.rename(target)


def file_of(model: str, kind: str) -> Path:
    """Scoria converts a model to F32 or BF16, which rounds nothing. llama.cpp makes every other kind from that."""
    path = FILES / f"{model.split('/')[-1]}-{kind}.gguf"
    if not path.exists():
        print("Making", path, file=sys.stderr)
        FILES.mkdir(parents=True, exist_ok=True)
        if kind in ("F32", "BF16"):
            output_of([*SCORIA, "quantize", "--model", model, "--type", kind, "--out", str(path)])
        else:
            quantize(file_of(model, "BF16"), kind, path)
    return path


class Model:
    def __init__(self, path: Path, flash: bool = True, cache: str = "F16", streams: int = 1) -> None:
        self.model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        if not self.model:
            raise BenchError(f"llama.cpp cannot read {path}")
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_seq_max, settings.flash_attn_type = CONTEXT, streams, int(flash)
        settings.n_threads = settings.n_threads_batch = THREADS
        settings.type_k = settings.type_v = getattr(llama, f"GGML_TYPE_{cache}")
        self.context = llama.llama_init_from_model(self.model, settings)
        self.batch = llama.llama_batch_init(BATCH, 0, 1)
        self.vocabulary = llama.llama_model_get_vocab(self.model)

    def close(self) -> None:
        llama.llama_batch_free(self.batch)
        llama.llama_free(self.context)
        llama.llama_model_free(self.model)

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        ids = (llama.llama_token * (len(data) + 2))()
        return list(ids[: llama.llama_tokenize(self.vocabulary, data, len(data), ids, len(ids), True, True)])

    def read(self, ids: list[int], start: int = 0, rows: int = 1) -> tuple[float, NDArray[np.float32]]:
        """Returns the seconds that llama.cpp itself takes, and the last rows of logits, which the next call spoils."""
        if start == 0:
            llama.llama_memory_clear(llama.llama_get_memory(self.context), False)
        batch = self.batch
        batch.n_tokens = len(ids)
        for i, token in enumerate(ids):
            batch.token[i], batch.pos[i], batch.logits[i] = token, start + i, i >= len(ids) - rows
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
        began = time.perf_counter()
        if llama.llama_decode(self.context, batch):
            raise BenchError("llama_decode failed")
        logits = llama.llama_get_logits(self.context)
        seconds = time.perf_counter() - began
        return seconds, np.ctypeslib.as_array(logits, (rows, llama.llama_vocab_n_tokens(self.vocabulary)))

    def run(self, ids: list[int], tokens: int, follow: list[int] | None) -> dict[str, object]:
        """Decodes greedily, or reads the tokens to follow so as to do another's work. Sampling is not timed."""
        prompt_seconds, logits = self.read(ids)
        seconds, answer = 0.0, [int(logits.argmax())]
        for step in range(tokens - 1):
            taken, logits = self.read([(follow or answer)[step]], len(ids) + step)
            seconds += taken
            answer.append(follow[step + 1] if follow else int(logits.argmax()))
        return {"seconds": seconds, "prompt_seconds": prompt_seconds, "answer": answer}

    def run_together(self, prompts: list[list[int]], follow: list[list[int]]) -> dict[str, object]:
        """Reads texts of one length in step, one batch for each position. Nothing is sampled."""
        llama.llama_memory_clear(llama.llama_get_memory(self.context), False)
        texts, batch, seconds = [a + b[:-1] for a, b in zip(prompts, follow, strict=True)], self.batch, 0.0
        batch.n_tokens = len(texts)
        for position, tokens in enumerate(zip(*texts, strict=True)):
            for i, token in enumerate(tokens):
                batch.token[i], batch.pos[i], batch.logits[i] = token, position, True
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, i
            began = time.perf_counter()
            if llama.llama_decode(self.context, batch):
                raise BenchError("llama_decode failed")
            seconds += time.perf_counter() - began
        return {"seconds": seconds}


def serve() -> None:
    job: dict[str, Any] = json.loads(next(sys.stdin))
    model = Model(Path(job["model"]), job.get("flash", False), job.get("cache", "F16"), job.get("places", 1))
    print("{}", flush=True)
    for line in sys.stdin:
        run = job | json.loads(line)
        if "streams" in run:
            print(json.dumps(model.run_together(run["streams"], run["follow"])), flush=True)
            continue
        ids = run.get("ids") or model.tokenize(run["prompt"])
        print(json.dumps(model.run(ids, run["tokens"], run.get("follow"))), flush=True)


if __name__ == "__main__":
    serve()
