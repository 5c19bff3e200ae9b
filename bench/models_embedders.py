"""MiniLM in other libraries, each with the optimisations and precisions that its makers recommend."""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

Ints = NDArray[np.int64]
Network = Callable[[Ints, Ints], Any]  # from ids and mask to the last hidden states

# These libraries report their use to their makers, unless told not to.
os.environ.update(CI="true", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")

THREADS = int(os.environ["OMP_NUM_THREADS"])
# The same weights as sentence-transformers/all-MiniLM-L6-v2.
ONNX_EXPORT = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
MAX_TOKENS = 256
COMPARED_VECTORS = 32


def feed(ids: Ints, mask: Ints) -> dict[str, Ints]:
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}


def onnx_network(_model: str, precision: str, streams: int, _samples: list[Ints]) -> Network:
    import onnxruntime
    from onnxruntime import quantization
    from onnxruntime.transformers import optimizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS // streams
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        optimizer.optimize_model(hf_hub_download(*ONNX_EXPORT), "bert", 12, 384, opt_level=0).save_model_to_file(path)
        if precision == "int8":
            f32 = {"DefaultTensorType": 1}  # shape inference cannot see through the fused operators
            quantization.quantize_dynamic(path, path, ["MatMul", "Attention"], per_channel=True, extra_options=f32)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, feed(ids, mask))[0]


def openvino_network(_model: str, precision: str, streams: int, samples: list[Ints]) -> Network:
    import openvino

    core = openvino.Core()
    graph = core.read_model(hf_hub_download(*ONNX_EXPORT))
    if precision.startswith("int8"):
        import nncf

        calibration = nncf.Dataset([feed(ids, np.ones_like(ids)) for ids in samples])
        graph = nncf.quantize(graph, calibration, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(samples))
    floats = "bf16" if precision.endswith("bf16") else "f32"
    settings = {"INFERENCE_PRECISION_HINT": floats, "INFERENCE_NUM_THREADS": THREADS, "NUM_STREAMS": str(streams)}
    compiled, own = core.compile_model(graph, "CPU", settings), threading.local()

    def network(ids: Ints, mask: Ints) -> Any:
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        return own.request.infer(feed(ids, mask), share_inputs=True, share_outputs=True)[0]

    return network


def torch_network(model: str, precision: str, streams: int, _samples: list[Ints]) -> Network:
    import torch
    from transformers import AutoModel

    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    bert = AutoModel.from_pretrained(model, dtype=dtype).requires_grad_(False)
    if precision == "int8":
        bert = torch.ao.quantization.quantize_dynamic(bert, {torch.nn.Linear})

    @torch.inference_mode()
    def network(ids: Ints, mask: Ints) -> Any:
        if torch.get_num_threads() != THREADS // streams:
            torch.set_num_threads(THREADS // streams)
        return bert(torch.from_numpy(ids), torch.from_numpy(mask)).last_hidden_state.float().numpy()

    return network


NETWORKS = {"onnxruntime": onnx_network, "openvino": openvino_network, "torch": torch_network}


def sorted_batches(tokens: list[list[int]], batch_tokens: int) -> list[list[int]]:
    """Each has about that many tokens with its padding, and its longest text first."""
    waiting, batches = sorted(range(len(tokens)), key=lambda i: -len(tokens[i])), []
    while waiting:
        count = max(batch_tokens // len(tokens[waiting[0]]), 1)
        batches.append(waiting[:count])
        del waiting[:count]
    return batches


def embedding(
    library: str, model: str, texts: list[str], precision: str, streams: int
) -> Callable[[int], dict[str, Any]]:
    """The threads are divided among so many streams, which each run a batch."""
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    samples = [np.array([tokenizer.encode(text).ids], np.int64) for text in texts[-64:]]
    network, pool = NETWORKS[library](model, precision, streams, samples), ThreadPoolExecutor(streams)

    def embed(rows: list[list[int]]) -> Any:
        ids, mask = np.zeros((2, len(rows), len(rows[0])), np.int64)
        for i, row in enumerate(rows):
            ids[i, : len(row)], mask[i, : len(row)] = row, 1
        sums = np.einsum("bt,btw->bw", mask.astype(np.float32), network(ids, mask))
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def run(batch_tokens: int) -> dict[str, Any]:
        start = time.perf_counter()
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        batches = sorted_batches(tokens, batch_tokens)
        results = (map if streams == 1 else pool.map)(embed, [[tokens[i] for i in batch] for batch in batches])
        vectors = {
            i: row for batch, rows in zip(batches, results, strict=True) for i, row in zip(batch, rows, strict=True)
        }
        seconds = time.perf_counter() - start
        return {"seconds": seconds, "answer": [vectors[i].tolist() for i in range(min(len(texts), COMPARED_VECTORS))]}

    return run
