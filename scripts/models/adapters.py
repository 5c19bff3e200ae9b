"""PEFT adapters with random weights for the tiny models."""

import json
from typing import Any

import torch
from answers import Answers
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

# For each: the model, and the adapter's settings.
ADAPTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "lora": ("mistral", {"target_modules": ["q_proj", "k_proj", "down_proj"]}),
    "patterns": (
        "llama",
        {
            "target_modules": r".*\.(v|up)_proj",
            "exclude_modules": ["layers.0.mlp.up_proj"],
            "use_rslora": True,
            "rank_pattern": {"layers.1.self_attn.v_proj": 1, "v_proj": 3},
            "alpha_pattern": {"up_proj": 1},
            "bias": "all",
        },
    ),
    "dora": ("llama", {"target_modules": ["o_proj", "gate_proj"], "use_dora": True, "layers_to_transform": 1}),
    "conv1d": ("gpt2", {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True, "lora_bias": True}),
    "embedding": ("gemma2", {"target_modules": ["embed_tokens"], "modules_to_save": ["input_layernorm"]}),
    "head": ("granitemoe", {"target_modules": ["v_proj"], "modules_to_save": ["lm_head"]}),
}


def add_adapters(answers: Answers, story: str) -> None:
    for name, (base, settings) in ADAPTERS.items():
        config = LoraConfig(task_type="CAUSAL_LM", r=2, lora_alpha=3, **settings)
        model = get_peft_model(AutoModelForCausalLM.from_pretrained(answers.locate(base), dtype=torch.float32), config)
        torch.manual_seed(2)
        for parameter in model.parameters():
            if parameter.requires_grad:
                torch.nn.init.normal_(parameter, 0, 0.3)
        folder = answers.folder / "adapters" / name
        model.to(torch.bfloat16).save_pretrained(folder)
        (folder / "README.md").unlink()
        # The tests run in the package's folder, and a set has no fixed order.
        saved = json.loads((folder / "adapter_config.json").read_text())
        saved |= {"base_model_name_or_path": f"testdata/{base}", "target_modules": settings["target_modules"]}
        (folder / "adapter_config.json").write_text(json.dumps(saved) + "\n")
        case = {"adapter": f"adapters/{name}", "cpuOnly": name != "lora"}
        answers.add_decoder(f"adapter-{name}", base, story[:12], tokens=4, rows=1, **case)
