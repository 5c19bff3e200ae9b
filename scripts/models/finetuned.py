"""usage: finetuned.py FOLDER    Checks what Scoria's tests have fine-tuned against PEFT and transformers."""

import json
import math
import sys
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer, TokenizersBackend

IGNORED = -100


def adapted(base: str, adapter: Path) -> Any:
    model = AutoModelForCausalLM.from_pretrained(
        base, dtype=torch.float32, attn_implementation="eager", experts_implementation="eager"
    )
    return PeftModel.from_pretrained(model, adapter, is_trainable=True).eval()


def losses_of(answer: dict[str, Any], start: Path) -> list[float]:
    """Trains with Scoria's recipe from the same first weights, one conversation at a time."""
    model = adapted(answer["Base"], start)
    words: Any = TokenizersBackend(tokenizer_file=f"{answer['Base']}/tokenizer.json")
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    for name, weight in trained.items():
        if "lora_B" in name:
            weight.data.zero_()
    examples = []
    for question, reply in answer["Exchanges"]:
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        options = {"chat_template": answer["Template"], "return_dict": False}
        prompt = words.apply_chat_template(messages[:1], add_generation_prompt=True, **options)
        ids = words.apply_chat_template(messages, **options)
        examples.append((torch.tensor([ids[:-1]]), torch.tensor([IGNORED] * (len(prompt) - 1) + ids[len(prompt) :])))
    learned = sum(int((targets != IGNORED).sum()) for _, targets in examples)
    optimizer = torch.optim.AdamW(trained.values(), betas=(0.9, 0.99), weight_decay=0)
    steps, losses = len(answer["Losses"]), []
    for step in range(steps):
        share = min((step + 1) / math.ceil(steps / 20), 0.55 + 0.45 * math.cos(math.pi * step / steps))
        optimizer.param_groups[0]["lr"] = answer["Rate"] * share
        optimizer.zero_grad()
        sums = [torch.nn.functional.cross_entropy(model(ids).logits[0], y, reduction="sum") for ids, y in examples]
        loss = torch.stack(sums).sum() / learned
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained.values(), 1)
        optimizer.step()
        losses.append(loss.item())
    return losses


def adapter_agrees(folder: Path) -> bool:
    answer, ours = json.loads((folder / "answer.json").read_text()), load_file(folder / "answer.safetensors")
    logits = (adapted(answer["Base"], folder)(ours["tokens"].long()).logits[0] - ours["logits"]).abs().max().item()
    line, losses = f"{folder.name}: logits differ by {logits:.2g}", 0.0
    if answer["Losses"]:
        losses = max(abs(a - b) for a, b in zip(losses_of(answer, folder / "start"), answer["Losses"], strict=True))
        line += f", and the losses of {len(answer['Losses'])} steps by {losses:.2g}"
    print(line)
    return bool(logits <= 1e-3 and losses <= 1e-3)


def classifier_agrees(folder: Path) -> bool:
    answer, ours = json.loads((folder / "answer.json").read_text()), load_file(folder / "answer.safetensors")
    model, report = AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    ids = AutoTokenizer.from_pretrained(folder)(answer["Text"], return_tensors="pt")["input_ids"]
    logits = (model(ids).logits - ours["logits"]).abs().max().item()
    problems = {kind: keys for kind, keys in report.items() if keys}
    print(f"{folder.name}: the logits of {model.config.id2label} differ by {logits:.2g}", problems or "")
    return not problems and bool(logits <= 1e-4)


def main(folder: Path) -> None:
    verdicts = [adapter_agrees(path) for path in sorted(folder.glob("adapters/*"))]
    verdicts += [classifier_agrees(path) for path in sorted(folder.glob("classifiers/*"))]
    sys.exit(not verdicts or not all(verdicts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
