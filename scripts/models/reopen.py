"""usage: reopen.py FOLDER    Checks that transformers gives Scoria's answers for the models that its tests saved."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from text_answers import TextAnswers
from transformers import AutoModel, AutoModelForCausalLM


def encoder_agrees(folder: Path) -> bool:
    ours = load_file(folder / "vectors.safetensors")
    model, report = AutoModel.from_pretrained(folder, output_loading_info=True)
    hidden = model(ours["tokens"].long()).last_hidden_state
    vector = SentenceTransformer(str(folder), device="cpu").encode(["the lava"], convert_to_tensor=True)
    difference = max((hidden - ours["hidden"]).abs().max().item(), (vector - ours["vector"]).abs().max().item())
    problems = {kind: keys for kind, keys in report.items() if keys}
    print(f"{folder.name}: hidden states and vectors differ by {difference:.2g}", problems or "")
    return not problems and bool(difference <= 1e-4)


def texts_agree(folder: Path) -> bool:
    """Whether the references give for the saved models what they gave for the tiny ones that those were loaded from."""
    recorded = Path(__file__).parents[2] / "oa/models/testdata/text/answers.jsonl"
    cases, again = [json.loads(line) for line in recorded.read_text().splitlines()], TextAnswers(folder)
    for case in cases:
        arguments = {key: case[key] for key in ["texts", "pairs", "prompt"] if key in case}
        getattr(again, f"add_{case['kind']}")(case["model"], vulkan=not case["cpuOnly"], **arguments)
    differing = [case["name"] for case, other in zip(cases, again.cases, strict=True) if not alike(case, other)]
    print(f"{len(cases)} embedders and heads, of which these differ: {differing}")
    return not differing


def alike(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return alike(list(a.values()), list(b.values()))
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(alike, a, b))
    return abs(a - b) <= 1e-4 if isinstance(a, float) and isinstance(b, float) else a == b


@torch.no_grad()
def main(folder: Path) -> None:
    recorded = sorted(folder.glob("*/logits.safetensors"))
    failed = not encoder_agrees(folder / "bert") or not texts_agree(folder / "text") or not recorded
    for path in recorded:
        ours = load_file(path)
        model, report = AutoModelForCausalLM.from_pretrained(
            path.parent, attn_implementation="eager", experts_implementation="eager", output_loading_info=True
        )
        difference = (model(ours["tokens"].long()).logits - ours["logits"]).abs().max().item()
        problems = {kind: keys for kind, keys in report.items() if keys}
        print(f"{path.parent.name}: logits differ by {difference:.2g}", problems or "")
        failed = failed or bool(problems) or not difference <= 1e-3
    sys.exit(failed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
