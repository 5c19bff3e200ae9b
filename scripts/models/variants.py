"""Settings that change a tiny model's answers and none of its weights."""

from typing import Any

from answers import Answers

YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 80}
LONG_ROPE = {"type": "longrope", "short_factor": [1.0, 1.5, 2.0, 3.0], "long_factor": [2.0, 3.0, 5.0, 9.0]}
PARTIAL_ROPE = {"type": "su", "short_factor": [1.0, 1.5], "long_factor": [2.0, 3.0]}
SLIDING = {"use_sliding_window": True, "sliding_window": 5}
ROPE, TYPES = ["rope_parameters"], ["layer_types"]

# For each: the model, the keys that leave its config.json, and those that enter.
CONFIGS: dict[str, tuple[str, list[str], dict[str, Any]]] = {
    "yarn": ("llama", [], {"rope_parameters": YARN}),
    "yarn-tuned": (
        "llama",
        [],
        {"rope_parameters": YARN | {"beta_fast": 4.0, "beta_slow": 2.0, "truncate": False, "attention_factor": 1.5}},
    ),
    "yarn-mscale": (
        "qwen2",
        ROPE,
        {"rope_theta": 100.0, "rope_scaling": {"type": "yarn", "factor": 4.0, "mscale": 2.0, "mscale_all_dim": 0.5}},
    ),
    "yarn-outer-original": ("llama", [], {"rope_parameters": YARN, "original_max_position_embeddings": 16}),
    "dynamic": ("llama", ROPE, {"rope_scaling": {"type": "dynamic", "factor": 4.0}}),
    "longrope-short": ("phi3", ROPE, {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 64}),
    "longrope-long": ("phi3", ROPE, {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 8}),
    "longrope-crossing": ("phi3", ROPE, {"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 23}),
    "partial": (
        "phi3",
        ROPE,
        {"rope_scaling": PARTIAL_ROPE, "partial_rotary_factor": 0.5, "original_max_position_embeddings": 8},
    ),
    "max-window-layers": ("qwen2", TYPES, SLIDING | {"max_window_layers": 1}),
    "unused-window": ("qwen2", TYPES, {"sliding_window": 5, "max_window_layers": 0}),
    "qwen3-layer-types": ("qwen3", [], SLIDING | {"layer_types": ["sliding_attention", "full_attention"]}),
    "qwen3-moe-window": ("qwen3_moe", [], SLIDING | {"norm_topk_prob": True}),
    "ministral": ("mistral", [], {"sliding_window": 5, "layer_types": ["full_attention", "sliding_attention"]}),
    "mixtral-window": ("mixtral", [], {"sliding_window": 5, "hidden_act": "gelu"}),
    "relu2": ("llama", [], {"hidden_act": "relu2", "rms_norm_eps": 0.1}),
    "fewer-layers": ("llama", [], {"num_hidden_layers": 1}),
    "own-head": ("mistral", [], {"tie_word_embeddings": True}),
    "gpt2-scales": ("gpt2", [], {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True}),
    "gpt2-usual-names": ("gpt2", [], {"num_attention_heads": 4, "activation_function": "quick_gelu"}),
    "gemma2-defaults": (
        "gemma2",
        [*TYPES, *ROPE, "hidden_activation", "tie_word_embeddings", "query_pre_attn_scalar", "final_logit_softcapping"],
        {"hidden_act": "relu", "attn_logit_softcapping": None},
    ),
    "gemma3-old": (
        "gemma3_text",
        [*TYPES, *ROPE],
        {
            "sliding_window_pattern": 2,
            "rope_theta": 300.0,
            "rope_local_base_freq": 20.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
            "final_logit_softcapping": 3.0,
        },
    ),
    "granite-defaults": ("granite", ["attention_multiplier", "logits_scaling", "residual_multiplier"], {}),
    "olmoe-normalised": ("olmoe", ["rms_norm_eps"], {"norm_topk_prob": True, "clip_qkv": None}),
    "gpt-oss-defaults": ("gpt_oss", [*TYPES, *ROPE, "swiglu_limit", "attention_bias"], {"swiglu_alpha": 1.0}),
}

# Left alone, the tiny Llama repeats tokens 124 and 200, and the tiny Mistral starts with 49, 49, 49, 233.
RULES: dict[str, tuple[str, dict[str, Any]]] = {
    "repetition-penalty": ("llama", {"repetition_penalty": 1.8}),
    "no-repeat-ngram": ("llama", {"no_repeat_ngram_size": 2}),
    "bad-words": ("llama", {"bad_words_ids": [[200, 124], [7]]}),
    "suppress": ("llama", {"suppress_tokens": [200], "begin_suppress_tokens": [124]}),
    "sequence-bias": ("llama", {"sequence_bias": [[[124], -1.0], [[200, 9], 30.0]]}),
    "min-new-tokens": ("mistral", {"eos_token_id": 49, "min_new_tokens": 3}),
    "min-length": ("mistral", {"eos_token_id": 49, "min_length": 14}),
}


def add_variants(answers: Answers, story: str) -> None:
    for name, (model, without, members) in CONFIGS.items():
        edits = {"config.json": members}
        answers.add_decoder(name, model, story[:20], tokens=8, rows=1, cpuOnly=True, without=without, edits=edits)
    for name, (model, members) in RULES.items():
        edits = {"generation_config.json": members}
        answers.add_decoder(name, model, story[:12], tokens=8, rows=1, cpuOnly=name != "sequence-bias", edits=edits)
    # More than two chunks of a prompt, so that the cache of a window wraps around.
    edits = {"config.json": {"max_position_embeddings": 2048}}
    answers.add_decoder("gemma2-long", "gemma2", story * 4, tokens=8, rows=2, cpuOnly=True, edits=edits)
