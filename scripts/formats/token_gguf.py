"""Records what llama.cpp makes of the tiny tokenizers as GGUF metadata. It needs llama-cpp-python.

Run it after tokens.py, with the same folder. The fields are named as in Go's tokenizer.GGUF.
"""

import argparse
import json
import tempfile
from pathlib import Path

import gguf
from lines import varied_lines
from llama_cpp import Llama
from tokens import Json, write

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6
NEVER_MERGED = -(2.0**24)
PRES = ["gpt-2", "smollm", "llama-bpe", "smaug-bpe", "qwen2", "gpt-4o", "tekken", "falcon", "default"]
ADDED = {"<|im_start|>": CONTROL, "<|im_end|>": NORMAL, "<b>": USER_DEFINED, "<|endoftext|>": CONTROL}


def metadata(file: Path) -> Json:
    model = json.loads(file.read_text())["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    if not model["byte_fallback"]:
        merges = [" ".join(pair) for pair in model["merges"]]
        return {"Model": "gpt2", "Tokens": tokens, "Types": [NORMAL] * len(tokens), "Merges": merges}
    ranks = {"".join(pair): -float(rank) for rank, pair in reversed(list(enumerate(model["merges"])))}
    types = [UNKNOWN, CONTROL, CONTROL] + [BYTE] * 256 + [NORMAL] * (len(tokens) - 259)
    return {"Model": "llama", "Tokens": tokens, "Types": types, "Scores": [ranks.get(t, NEVER_MERGED) for t in tokens]}


def tokenize(fields: Json, texts: list[str]) -> list[list[int]]:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/vocabulary.gguf"
        writer = gguf.GGUFWriter(path, "llama")
        for field, add in {
            "Name": writer.add_name,
            "Model": writer.add_tokenizer_model,
            "Pre": writer.add_tokenizer_pre,
            "Tokens": writer.add_token_list,
            "Types": writer.add_token_types,
            "Scores": writer.add_token_scores,
            "Merges": writer.add_token_merges,
            "BOS": writer.add_bos_token_id,
            "EOS": writer.add_eos_token_id,
            "AddBOS": writer.add_add_bos_token,
            "AddEOS": writer.add_add_eos_token,
            "AddSpacePrefix": writer.add_add_space_prefix,
        }.items():
            if field in fields:
                add(fields[field])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        model = Llama(path, vocab_only=True, verbose=False)
        return [model.tokenize(text.encode(), add_bos=True, special=True) for text in texts]


def record(name: str, file: Path, changes: Json, texts: list[str]) -> Json:
    fields = metadata(file) | changes
    fields["Tokens"] += list(ADDED)
    fields["Types"] += ADDED.values()
    fields.get("Scores", []).extend([0.0] * len(ADDED))
    return {"name": name, "file": file.name, "changes": changes, "ids": tokenize(fields, texts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    texts = [*varied_lines(14), "</s> a<|im_start|>\n \xa0b<s> camelCase ÉCOLEÉcole HTTPServer's a/\n/"]
    cases = [record(pre, folder / "bpe.json", {"Pre": pre, "BOS": 5}, texts) for pre in PRES]
    variants: dict[str, Json] = {
        "llama": {},
        "gemma": {"AddSpacePrefix": False, "AddBOS": False, "AddEOS": True, "EOS": 7},
        "phi-3": {"Name": "Phi3 Mini"},
    }
    cases += [record(name, folder / "sentencepiece.json", changes, texts) for name, changes in variants.items()]
    write(folder / "models/gguf.jsonl", texts, cases)


if __name__ == "__main__":
    main()
