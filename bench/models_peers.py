"""usage: models_peers.py torch|onnxruntime    Answers models.py as internal/cmd/modelworker does, all in F32."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

Reply = dict[str, object]
Network = Callable[[NDArray[np.int64], NDArray[np.int64]], Any]  # from ids and mask to the last hidden states

THREADS = int(os.environ["OMP_NUM_THREADS"])
# The same weights as sentence-transformers/all-MiniLM-L6-v2, exported without quantization.
ONNX_EXPORT = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
MAX_TOKENS = 256
COMPARED_VECTORS = 32
# Texts are sorted, and a batch takes about this many tokens with its padding: each library's best of 256 to 2048.
BATCH_TOKENS = {"onnxruntime": 256, "torch": 1024}


def onnx_network(_model: str) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(hf_hub_download(*ONNX_EXPORT), options, ["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]


def torch_network(model: str) -> Network:
    import torch
    from transformers import AutoModel

    bert = AutoModel.from_pretrained(model).requires_grad_(False)

    @torch.inference_mode()
    def network(ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Any:
        return bert(torch.from_numpy(ids), torch.from_numpy(mask)).last_hidden_state.numpy()

    return network


def embedding(library: str, model: str, texts: list[str]) -> Callable[[], Reply]:
    network = {"torch": torch_network, "onnxruntime": onnx_network}[library](model)
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)

    def run() -> Reply:
        start = time.perf_counter()
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        waiting = sorted(range(len(texts)), key=lambda i: -len(tokens[i]))
        vectors: dict[int, Any] = {}
        while waiting:
            longest = len(tokens[waiting[0]])
            count = max(BATCH_TOKENS[library] // longest, 1)
            batch, waiting = waiting[:count], waiting[count:]
            ids, mask = np.zeros((2, len(batch), longest), np.int64)
            for row, i in enumerate(batch):
                ids[row, : len(tokens[i])], mask[row, : len(tokens[i])] = tokens[i], 1
            sums = (mask[:, None].astype(np.float32) @ network(ids, mask))[:, 0]
            vectors.update(zip(batch, sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))
        seconds = time.perf_counter() - start
        return {"seconds": seconds, "answer": [vectors[i].tolist() for i in range(min(len(texts), COMPARED_VECTORS))]}

    return run


def decoding(model: str, prompt: str, tokens: int) -> Callable[[], Reply]:
    import torch
    from transformers import AutoModelForCausalLM

    decoder = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    prompt_ids = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).encode(prompt).ids

    # A bare loop, since generate() adds work of its own.
    @torch.inference_mode()
    def run() -> Reply:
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
            job = embedding(library, request["model"], request["texts"])
        elif request["do"] == "load":
            job = decoding(request["model"], request["prompt"], request["tokens"])
        print(json.dumps(job() if request["do"] == "run" else {}), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
