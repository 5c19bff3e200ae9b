"""Records what transformers answers, in the form that the tests of oa/models read."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast


class Answers:
    """Cases, each of which names its model by a Hub name or by a folder beside the answers."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.cases: dict[str, list[dict[str, Any]]] = {"encoders": [], "decoders": []}
        self.tensors: dict[str, torch.Tensor] = {}

    def locate(self, model: str) -> str:
        return str(self.folder / model) if (self.folder / model).is_dir() else model

    def add_encoder(self, name: str, model: str, texts: list[str], cpu_only: bool = False) -> None:
        encoder = SentenceTransformer(self.locate(model), device="cpu")
        self.tensors[name] = encoder.encode(texts, convert_to_tensor=True)
        lengths = [len(ids) for ids in encoder.tokenizer(texts, verbose=False)["input_ids"]]
        case = {"texts": texts, "lengths": lengths, "maxTokens": encoder.max_seq_length}
        self.cases["encoders"].append({"name": name, "model": model, "cpuOnly": cpu_only, **case})

    @torch.inference_mode()
    def add_decoder(self, name: str, model: str, prompt: str, tokens: int, rows: int, cpu_only: bool = False) -> None:
        """Records the greedy continuation, in F32, and the last rows of the whole text's logits, in F32 and F64."""
        decoder = AutoModelForCausalLM.from_pretrained(
            self.locate(model), dtype=torch.float32, experts_implementation="eager"
        )
        tokenizer = PreTrainedTokenizerFast.from_pretrained(self.locate(model))
        start = tokenizer(prompt, return_tensors="pt")["input_ids"]
        decoder.generation_config.eos_token_id = None
        ids = decoder.generate(start, attention_mask=torch.ones_like(start), max_new_tokens=tokens, do_sample=False)
        self.tensors[name] = decoder(ids).logits[0, -rows:].clone()
        self.tensors[f"{name}.f64"] = decoder.double()(ids).logits[0, -rows:].float()
        greedy = ids[0, start.shape[1] :].tolist()
        text = tokenizer.backend_tokenizer.decode(greedy, skip_special_tokens=True)
        case = {"prompt": prompt, "greedy": greedy, "text": text}
        self.cases["decoders"].append({"name": name, "model": model, "cpuOnly": cpu_only, **case})

    def save(self) -> None:
        (self.folder / "answers.json").write_text(json.dumps(self.cases) + "\n")
        save_file(self.tensors, self.folder / "answers.safetensors")
