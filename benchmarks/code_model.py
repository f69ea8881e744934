"""A small Llama for docstrings with their functions, which trains in a minute on one core."""

import functools
import json

import datasets
import numpy as np
import tokenizers
import torch
import transformers

from benchmarks import docstrings

VOCABULARY, CONTEXT, WIDTH, LAYERS = 1024, 1024, 64, 2
CACHE = docstrings.CACHE.with_name("functions-tokenised.json")
QUIET = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "use_cpu": True}


@functools.cache
def corpus():
    """The tokeniser as JSON, and the tokens of each part's rows."""
    if not CACHE.exists():
        words = tokenizers.ByteLevelBPETokenizer()
        words.train_from_iterator(
            docstrings.texts("train"), VOCABULARY, show_progress=False, special_tokens=["<end>"]
        )
        rows = {
            part: [each.ids[:CONTEXT] for each in words.encode_batch(docstrings.texts(part))]
            for part in ("train", "validation")
        }
        CACHE.write_text(json.dumps(rows | {"tokenizer": words.to_str()}))
    return json.loads(CACHE.read_text())


def tokenizer():
    words = tokenizers.Tokenizer.from_str(corpus()["tokenizer"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<end>", eos_token="<end>"
    )


def training_rows(seed, count):
    rows = corpus()["train"]
    chosen = np.random.default_rng(seed).choice(len(rows), count, replace=False)
    return datasets.Dataset.from_dict({"input_ids": [rows[row] for row in chosen]})


def make_model(seed):
    torch.manual_seed(seed)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        intermediate_size=4 * WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=2,
        max_position_embeddings=CONTEXT,
        use_cache=False,
    )
    return transformers.LlamaForCausalLM(config)
