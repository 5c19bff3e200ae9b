"""llama.cpp's side of models.py: GPT-2 with F32 weights and an F32 cache, as Scoria has them."""

import json
import re
import subprocess
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from process import BenchError, environment_for

NAMES = {
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "ln_2": "ffn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}


def convert(model: str, target: Path) -> None:
    import gguf
    from safetensors.numpy import load_file

    config, tokenizer = (
        json.loads(Path(hf_hub_download(model, name)).read_text()) for name in ("config.json", "tokenizer.json")
    )
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    vocabulary = tokenizer["model"]["vocab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    for name, values in load_file(hf_hub_download(model, "model.safetensors")).items():
        layer, kind = name.rsplit(".", 1)
        if not layer.startswith("h."):
            writer.add_tensor(f"{NAMES[layer]}.{kind}", values)
            continue
        _, block, layer = layer.split(".", 2)
        if layer in NAMES:  # the others are causal masks
            writer.add_tensor(f"blk.{block}.{NAMES[layer]}.{kind}", values.T.copy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(target)


class LlamaCpp:
    """Runs llama-completion, since llama-bench takes no F32 cache. Its own timing leaves out the sampling."""

    def __init__(self, prefix: Path, threads: int, model: str, prompt: str, tokens: int) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
        weights = prefix / "gpt2-f32.gguf"
        if not weights.exists():
            convert(model, weights)
        job = ("-m", weights, "-t", threads, "-p", prompt, "-n", tokens, "--temp", 0, "-ctk", "f32", "-ctv", "f32")
        options = ("--device", "none", "-no-cnv", "--no-display-prompt", "--perf")
        self.command = [str(part) for part in (prefix / "bin/llama-completion", *job, *options)]
        self.environment = environment_for(threads)
        self.instruction_sets: list[str] = []

    def seconds(self, expected_ids: list[int]) -> float:
        run = subprocess.run(self.command, env=self.environment, input="", capture_output=True, text=True, check=False)
        timing = re.search(r": +eval time = +([\d.]+) ms", run.stderr)
        if run.returncode or not timing:
            raise BenchError(f"llama.cpp failed: {run.stderr[-300:]}")
        if run.stdout.strip() != self.tokenizer.decode(expected_ids).strip():
            raise BenchError("llama.cpp's text differs from Scoria's")
        self.instruction_sets = re.findall(r"((?:SSS?E|AVX|NEON|SVE)\w*) = 1", run.stderr)
        return float(timing[1]) / 1e3
