"""usage: published.py FOLDER    Records the answers of published models, which it downloads."""

import sys
from pathlib import Path

import torch
import transformers
from answers import Answers
from fixtures import LLAMA, STORY, save_decoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "How do I reset my password?",
    "",
    "Ça coûte 3 € à Zürich, señor.",
    "火山の噴火でできた黒い岩です。",
    "for i := range xs { sum += xs[i] } // 🚀",
    *(STORY[:length] for length in range(5, len(STORY), 9)),
    STORY * 6,
]
CHAT = "<|im_start|>user\nHow do volcanoes form, and why do some explode?<|im_end|>\n<|im_start|>assistant\n"
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
GRANITE_CHAT = (
    "<|start_of_role|>user<|end_of_role|>How do volcanoes form, and why do some explode?<|end_of_text|>\n"
    "<|start_of_role|>assistant<|end_of_role|>"
)
# These published mixtures of experts have tens of gigabytes, so random ones stand in.
MIXTURE = LLAMA | {"hidden_size": 256, "intermediate_size": 192, "num_hidden_layers": 4, "head_dim": 64}
MIXTURES = {
    "mixtral": MIXTURE | {"num_local_experts": 8},
    "qwen3_moe": MIXTURE | {"num_experts": 32, "moe_intermediate_size": 96, "norm_topk_prob": True},
}


def main(folder: Path) -> None:
    answers = Answers(folder)
    answers.add_encoder("minilm-short", MINILM, TEXTS[:3])
    answers.add_encoder("minilm", MINILM, TEXTS, cpu_only=True)
    for name, settings in MIXTURES.items():
        save_decoder(folder / name, transformers.AutoConfig.for_model(name, **settings), torch.bfloat16)
    for name, model, prompt in [
        ("gpt2", "openai-community/gpt2", "The volcano had been quiet for three hundred years when"),
        ("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", CHAT),
        *((name, name, STORY[:40]) for name in MIXTURES),
    ]:
        answers.add_decoder(f"{name}-short", model, "Lava is", tokens=3, rows=4)
        answers.add_decoder(name, model, prompt, tokens=64, rows=72, cpuOnly=True)
    answers.add_decoder("granitemoe", GRANITE, GRANITE_CHAT, tokens=64, rows=72, cpuOnly=True)
    answers.save()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
