"""usage: reopen.py FOLDER    Checks that transformers gives Scoria's answers for the models that its tests saved."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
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


@torch.no_grad()
def main(folder: Path) -> None:
    recorded = sorted(folder.glob("*/logits.safetensors"))
    failed = not encoder_agrees(folder / "bert") or not recorded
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
