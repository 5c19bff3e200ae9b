"""usage: models_peers.py torch|onnxruntime|openvino    Answers as internal/cmd/modelworker does."""

import json
import os
import sys
import time
from collections.abc import Callable

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from models_embedders import embedding

Reply = dict[str, object]


def decoding(model: str, prompt: str, tokens: int) -> Callable[[int], Reply]:
    import torch
    from transformers import AutoModelForCausalLM

    decoder = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    prompt_ids = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).encode(prompt).ids

    # A bare loop, since generate() adds work of its own.
    @torch.inference_mode()
    def run(_batch_tokens: int) -> Reply:
        unread, cache, start = prompt_ids, None, 0.0
        ids: list[int] = []
        while len(ids) < tokens:
            output = decoder(torch.tensor([unread]), cache=cache, use_cache=True)
            ids.append(int(output.logits[0, -1].numpy().argmax()))
            unread, cache, start = ids[-1:], output.cache, start or time.perf_counter()
        return {"seconds": time.perf_counter() - start, "answer": ids}

    return run


def serve(library: str) -> None:
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        request = json.loads(line)
        if request["do"] == "load" and "texts" in request:
            job = embedding(library, request["model"], request["texts"], request["precision"], request["streams"])
        elif request["do"] == "load":
            job = decoding(request["model"], request["prompt"], request["tokens"])
        reply = job(request.get("batch_tokens", 0)) if request["do"] == "run" else {}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
