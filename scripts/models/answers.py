"""Records what transformers answers, in the form that the tests of oa/models read."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

EDITING = {"edits", "without"}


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

    def add_decoder(self, name: str, model: str, prompt: str, tokens: int, rows: int, **case: Any) -> None:
        """Records the greedy continuation, in F32, and the last rows of the whole text's logits, in F32 and F64.

        The case may have cpuOnly; edits, which are members to put in each JSON file of a copy of the model; without,
        the keys to take out of its config.json first; an adapter's folder; the name of a parameter for gradient;
        and decoded, if the weights are quantised and Scoria is to compute with their values in F32 too.
        """
        with tempfile.TemporaryDirectory() as scratch:
            folder = self.edited(model, case, Path(scratch)) if case.keys() & EDITING else self.locate(model)
            # Only the eager attention has Gemma's soft cap.
            options = {"dtype": torch.float32, "experts_implementation": "eager", "attn_implementation": "eager"}
            decoder: Any = AutoModelForCausalLM.from_pretrained(folder, **options)
            tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
            for parameter in decoder.parameters():  # unpacked experts come as BF16
                parameter.data = parameter.data.float()
            if "generation_config.json" not in case.get("edits", {}):
                decoder.generation_config.eos_token_id = None
            if "adapter" in case:
                decoder = PeftModel.from_pretrained(decoder, self.locate(case["adapter"]))
        start = tokenizer(prompt, return_tensors="pt")["input_ids"]
        ids = decoder.generate(start, attention_mask=torch.ones_like(start), max_new_tokens=tokens, do_sample=False)
        if "gradient" in case:
            loss = torch.nn.functional.cross_entropy(decoder(ids).logits[0, :-1], ids[0, 1:])
            self.tensors[f"{name}.gradient"] = torch.autograd.grad(loss, decoder.get_parameter(case["gradient"]))[0]
        with torch.no_grad():
            self.tensors[name] = decoder(ids).logits[0, -rows:].clone()
            self.tensors[f"{name}.f64"] = decoder.double()(ids).logits[0, -rows:].float()
        greedy = ids[0, start.shape[1] :].tolist()
        text = tokenizer.backend_tokenizer.decode(greedy, skip_special_tokens=True)
        self.cases["decoders"].append(
            {"name": name, "model": model, "prompt": prompt, "greedy": greedy, "text": text, **case}
        )

    def edited(self, model: str, case: dict[str, Any], copy: Path) -> str:
        shutil.copytree(self.folder / model, copy, dirs_exist_ok=True)
        for file, members in ({"config.json": {}} | case.get("edits", {})).items():
            settings = json.loads((copy / file).read_text())
            for key in case.get("without", []) if file == "config.json" else []:
                del settings[key]
            (copy / file).write_text(json.dumps(settings | members))
        return str(copy)

    def save(self) -> None:
        (self.folder / "answers.json").write_text(json.dumps(self.cases).replace('{"name"', '\n{"name"') + "\n")
        save_file(self.tensors, self.folder / "answers.safetensors")
