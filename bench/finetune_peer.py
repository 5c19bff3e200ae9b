"""LoRA with transformers and PEFT, under the defaults of `scoria finetune`, on behalf of finetune_speed.py.

usage: finetune_peer.py MODEL WEIGHTS PRODUCTS    The last two are float32 or bfloat16.
"""

import json
import sys
import time
from typing import Any

import peft
import torch
import transformers

RANK, ALPHA, RATE, IGNORED = 16, 32, 1e-3, -100
Conversation = list[dict[str, str]]


class Tuner:
    def __init__(self, name: str, weights: str, products: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        base = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, weights))
        config = peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear", task_type="CAUSAL_LM")
        self.model = peft.get_peft_model(base, config).train()
        self.trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(self.trained, RATE, (0.9, 0.99), weight_decay=0, fused=True)
        self.precision = torch.autocast("cpu", torch.bfloat16, enabled=products == "bfloat16")

    def encode(self, messages: Conversation) -> tuple[list[int], list[int]]:
        """The ids end with the assistant's closing token, and its turn has the labels."""

        def ids(text: str) -> list[int]:
            return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

        prompt = ids(self.tokenizer.apply_chat_template(messages[:-1], tokenize=False, add_generation_prompt=True))
        whole = ids(self.tokenizer.apply_chat_template(messages, tokenize=False).rstrip())
        return whole, [IGNORED] * len(prompt) + whole[len(prompt) :]

    def step(self, batch: list[Conversation]) -> dict[str, Any]:
        ids, labels = zip(*map(self.encode, batch), strict=True)
        longest = max(map(len, ids))

        def padded(rows: tuple[list[int], ...], filler: int) -> torch.Tensor:
            return torch.tensor([row + [filler] * (longest - len(row)) for row in rows])

        # Padding on the right needs no mask under causal attention, which leaves PyTorch its fastest kernel.
        inputs = {"input_ids": padded(ids, 0), "labels": padded(labels, IGNORED)}
        start = time.perf_counter()
        with self.precision:
            loss = self.model(**inputs, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {
            "seconds": time.perf_counter() - start,
            "tokens": sum(map(len, ids)),
            "loss": float(loss.detach()),
            "parameters": sum(parameter.numel() for parameter in self.trained),
            "version": f"transformers {transformers.__version__}, PEFT {peft.__version__}, PyTorch {torch.__version__}",
        }


if __name__ == "__main__":
    tuner = Tuner(*sys.argv[1:])
    for line in sys.stdin:
        print(json.dumps(tuner.step(json.loads(line)["batch"])), flush=True)
