"""usage: reopen.py FOLDER    Checks that transformers gives Scoria's logits for the models that its tests saved."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM


@torch.no_grad()
def main(folder: Path) -> None:
    recorded = sorted(folder.glob("*/logits.safetensors"))
    failed = not recorded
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
