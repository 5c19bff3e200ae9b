"""Requires Scoria's perplexity to be llama.cpp's on the same GGUF file, and Scoria's own files to be as good."""

import argparse
import math
import re
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import numpy as np

from models_llamacpp import DENSE, MOE, SCORIA, Model, file_of
from process import BenchError
from programs import output_of

MODELS = {"dense": DENSE, "moe": MOE}
# SmolLM2's rows of 576 take only blocks of 32, so it is Granite that tests those of 256.
KINDS = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL", "MXFP4_MOE"]
KINDS += ["Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K", "IQ4_XS"]
SAME_FILE, OWN_FILE = 0.015, 0.02


def prose(characters: int) -> str:
    """English that needs no download: the paragraphs of Python's reference manual, without its code and tables."""
    paragraphs = (part for topic in topics.values() for part in topic.split("\n\n"))
    plain = (" ".join(part.split()) for part in paragraphs if re.match(r"[A-Z].{60}", part))
    return "\n".join(dict.fromkeys(plain))[:characters]


def llama_perplexity(path: Path, text: str, context: int) -> float:
    """As llama-perplexity has it, for a model without a begin-of-text token: each chunk's second half is scored."""
    model = Model(path)
    ids, losses = model.tokenize(text), []
    for start in range(0, len(ids) - context + 1, context):
        chunk = ids[start : start + context]
        _, logits = model.read(chunk, rows=context - context // 2)
        for row, token in zip(logits[:-1], chunk[context // 2 + 1 :], strict=True):
            losses.append(math.log(np.exp(row - row.max()).sum(dtype=np.float64)) - float(row[token] - row.max()))
    model.close()
    return math.exp(sum(losses) / len(losses))


def formats_of(path: Path) -> dict[str, str]:
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


def report(name: str, ours: float, theirs: float, difference: float, limit: float) -> bool:
    verdict = "" if difference <= limit else ", too much"
    print(f"| {name} | {ours:.4f} | {theirs:.4f} | {ours / theirs - 1:+.2%}{verdict} |", flush=True)
    return difference <= limit


def check(options: argparse.Namespace, folder: Path) -> bool:
    scoria = [str(options.scoria.resolve())] if options.scoria else SCORIA
    text, text_file, own, passed = prose(options.characters), folder / "text.txt", folder / "own.gguf", True
    text_file.write_text(text)
    measure = [*scoria, "perplexity", str(text_file), "--context", str(options.context), "--model"]
    print("| file | Scoria | llama.cpp | difference |", "|---|---|---|---|", sep="\n")
    for model in (MODELS[name] for name in options.models):
        for kind in options.kinds:
            path = file_of(model, kind)
            ours = float(output_of([*measure, str(path)]).split()[1])
            theirs = llama_perplexity(path, text, options.context)
            passed &= report(path.stem, ours, theirs, abs(ours / theirs - 1), SAME_FILE)
            if kind in options.own:
                output_of([*scoria, "quantize", "--model", model, "--type", kind, "--out", str(own)])
                if formats_of(own) != formats_of(path):
                    raise BenchError(f"Scoria's {kind} has other tensors or formats than llama.cpp's")
                ours = llama_perplexity(own, text, options.context)
                passed &= report(f"each one's own {kind}, run by llama.cpp", ours, theirs, ours / theirs - 1, OWN_FILE)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--kinds", nargs="+", type=str.upper, default=KINDS, metavar="TYPE")
    about_own = "the kinds that Scoria also makes"
    parser.add_argument("--own", nargs="*", type=str.upper, default=["Q4_K_M"], metavar="TYPE", help=about_own)
    parser.add_argument("--characters", type=int, default=20000, help="the length of the text")
    parser.add_argument("--context", type=int, default=256, help="the tokens of a chunk")
    parser.add_argument("--scoria", type=Path, help="a build of cmd/scoria")
    with tempfile.TemporaryDirectory() as folder:
        if not check(parser.parse_args(), Path(folder)):
            raise BenchError("some perplexities differ by too much")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"models_perplexity.py: {error}")
