"""Records transformers' answers for models of images, and makes the tiny ones that oa/models is tested on.

Each answers.json lists, for some images, the checksum of the processor's pixels and the model's rows.
"""

import argparse
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from image_files import pattern
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers.image_utils import load_image

PUBLISHED = ["microsoft/resnet-50", "google/vit-base-patch16-224"]
LABELS = ["cat", "dog", "Red Bird"]
TEXTS = [
    "a photo of a cat",
    "",
    "  The DOG's\tcaf\u00e9, cafe\u0301 & 123!!\n",
    "\u732b \U0001f408 \u0130 \u03a3\u0391\u03a3",
    "a bird <|endoftext|> and the rest",
    "the cat and the dog " * 20,
]
# Each is applied over its class's defaults, on all of the tiny images.
PROCESSORS: list[tuple[str, dict[str, Any]]] = [
    ("ViT", {}),
    ("DeiT", {}),
    ("CLIP", {}),
    ("ConvNext", {}),
    ("ConvNext", {"size": 21, "crop_pct": 0.9, "resample": 1}),
    ("ConvNext", {"size": {"shortest_edge": 20}, "crop_pct": 1.3, "do_center_crop": True, "crop_size": [25, 11]}),
    ("ViT", {"size": [9, 14], "resample": 0, "do_normalize": False}),
    ("ViT", {"size": {"shortest_edge": 10}, "image_mean": 0.2, "image_std": 3}),
    ("ViT", {"size": 12, "default_to_square": False, "resample": 4, "do_rescale": False}),
    ("CLIP", {"size": 9, "crop_size": {"height": 12, "width": 7}, "resample": 5, "rescale_factor": 0.01}),
    ("CLIP", {"do_resize": False, "crop_size": 32}),
    ("CLIP", {"do_resize": None, "do_center_crop": False}),
]


def checksum(pixels: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels, dtype="<f4").tobytes())


def scrambled(model: Any) -> Any:
    """New norms and biases are ones and zeros, which would hide their misuse."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point() and tensor.ndim > 0:
                scales = tensor.ndim == 1 and name.endswith(("weight", "running_var"))
                spread = 0.3 if tensor.ndim == 1 else 1.5 * tensor[0].numel() ** -0.5
                tensor.copy_(torch.rand_like(tensor) + 0.5 if scales else torch.randn_like(tensor) * spread)
    return model.half()


def clip_tokenizer() -> Any:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    learner = Tokenizer(models.BPE(end_of_word_suffix="</w>"))
    learner.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False)
    learner.train_from_iterator(["this is a photo of the cat and dog red bird rest"], trainer)
    merges = [tuple(pair) for pair in json.loads(learner.to_str())["model"]["merges"]]
    tokens = [*alphabet, *(c + "</w>" for c in alphabet), *map("".join, merges), "<|startoftext|>", "<|endoftext|>"]
    return hf.CLIPTokenizer(vocab={t: i for i, t in enumerate(tokens)}, merges=merges, model_max_length=16)


def make_tiny(folder: Path) -> list[str]:
    torch.manual_seed(0)
    labels = {"id2label": dict(enumerate(LABELS))}
    tower = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
    resnet = {"embedding_size": 6, "hidden_sizes": [8, 12], "depths": [2, 1]}
    words = clip_tokenizer()
    texts = tower | {"vocab_size": len(words), "max_position_embeddings": 16, "eos_token_id": words.eos_token_id}
    clip = hf.CLIPConfig(text_config=texts, vision_config=tower | {"image_size": 12, "patch_size": 4}, projection_dim=6)
    convnext = hf.ConvNextImageProcessorPil(size={"shortest_edge": 24})
    parts: dict[str, list[Any]] = {
        "resnet": [hf.ResNetForImageClassification(hf.ResNetConfig(**resnet, **labels)), convnext],
        "resnet-basic": [
            hf.ResNetModel(
                hf.ResNetConfig(**resnet, layer_type="basic", hidden_act="silu", downsample_in_first_stage=True)
            ),
            hf.ViTImageProcessorPil(size={"shortest_edge": 16}),
        ],
        "resnet-early": [hf.ResNetModel(hf.ResNetConfig(**resnet, downsample_in_bottleneck=True)), convnext],
        "vit": [
            hf.ViTForImageClassification(hf.ViTConfig(**tower, **labels, image_size=[12, 17], patch_size=[6, 4])),
            hf.ViTImageProcessorPil(size={"height": 12, "width": 17}),
        ],
        "vit-bare": [
            hf.ViTModel(hf.ViTConfig(**tower, image_size=8, patch_size=4, qkv_bias=False)),
            hf.ViTImageProcessorPil(size=8),
        ],
        "clip": [hf.CLIPModel(clip), hf.CLIPProcessor(hf.CLIPImageProcessorPil(size=12, crop_size=12), words)],
    }
    for name, (model, processor) in parts.items():
        scrambled(model).save_pretrained(folder / name)
        processor.save_pretrained(folder / name)
    vocabulary = folder / "clip" / "tokenizer.json"
    vocabulary.write_text(json.dumps(json.loads(vocabulary.read_text()), ensure_ascii=False, separators=(",", ":")))
    return list(parts)


@torch.no_grad()
def answers_of(name: str, images: list[Any]) -> dict[str, Any]:
    config = hf.AutoConfig.from_pretrained(name)
    model = getattr(hf, config.architectures[0]).from_pretrained(name, dtype=torch.float32)
    processor = hf.AutoImageProcessor.from_pretrained(name, backend="pil")
    pixels = [processor(image, return_tensors="pt").pixel_values for image in images]
    answers: dict[str, Any] = {"pixels": [checksum(p) for p in pixels]}
    if config.model_type == "clip":
        words = hf.AutoTokenizer.from_pretrained(name)
        output = model(**words(TEXTS, padding=True, truncation=True, return_tensors="pt"), pixel_values=pixels[0])
        captions = words([f"This is a photo of {label}." for label in LABELS], padding=True, return_tensors="pt")
        chosen = model(**captions, pixel_values=torch.cat(pixels))
        ids = words(TEXTS, truncation=True).input_ids
        answers |= {"texts": TEXTS, "ids": ids, "textVectors": output.text_embeds.tolist(), "labels": LABELS}
        return answers | {"vectors": chosen.image_embeds.tolist(), "logits": chosen.logits_per_image.tolist()}
    states = [model.base_model(p) for p in pixels]
    vectors = [s.last_hidden_state[0, 0] if config.model_type == "vit" else s.pooler_output.flatten() for s in states]
    if model.base_model is not model:
        answers["logits"] = [model(p).logits[0].tolist() for p in pixels]
        answers["labels"] = [config.id2label[i] for i in range(config.num_labels)]
    return answers | {"vectors": [v.tolist() for v in vectors]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=Path, nargs="+", help="record the published models on these files instead")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if args.photos:
        # As PNG files, which leave no room for a decoder's own rounding.
        images = [load_image(str(path)) for path in args.photos]
        models_by_name = {name: name for name in PUBLISHED}
    else:
        images = [pattern(6, 5).resize(size) for size in ((31, 20), (17, 40), (9, 9))]
        models_by_name = {name: str(args.folder / name) for name in make_tiny(args.folder)}
    files = [f"{i}.png" for i in range(len(images))]
    for file, image in zip(files, images, strict=True):
        image.save(args.folder / file)
    processors = [
        {
            "settings": settings | {"image_processor_type": kind + "ImageProcessor"},
            "pixels": [
                checksum(getattr(hf, kind + "ImageProcessorPil")(**settings)(i).pixel_values[0]) for i in images
            ],
        }
        for kind, settings in PROCESSORS
    ]
    recorded = {name: answers_of(path, images) for name, path in models_by_name.items()}
    everything = {"files": files, "processors": processors, "models": recorded}
    rounded = json.loads(json.dumps(everything), parse_float=lambda text: float(f"{float(text):.7g}"))
    (args.folder / "answers.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()
