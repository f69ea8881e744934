"""Trainers, models, losses and collators, and a job that takes one step with each on any ranks.

    python -m tests.trainers.matrix FOLDER

It leaves FOLDER/RANK.pt.
"""

import functools
import importlib.util
import os
import sys
import warnings
from pathlib import Path

import datasets
import numpy as np
import tokenizers
import torch
import transformers
from torch.nn.functional import cross_entropy

import varibatch
from tests.trainers import attach_jobs as jobs
from tests.trainers.attach_jobs import LONGEST, VOCABULARY, K
from varibatch.transformers import attach

ROWS = 3 * K
TOKENS = [row["input_ids"] for row in jobs.corpus(ROWS)]
TEXTS = [" ".join(f"w{token}" for token in row) for row in TOKENS]
HAS_TRL = importlib.util.find_spec("trl") is not None


def tokenizer():
    words = {"pad": 0, "unknown": 1, "end": 2} | {f"w{i}": i for i in range(3, VOCABULARY)}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "unknown"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    template = "{% for m in messages %}{{ 'w3' if m.role == 'user' else 'w4' }} {{ m.content }} "
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="pad",
        unk_token="unknown",
        eos_token="end",
        chat_template=template + "end {% endfor %}{{ 'w4 ' if add_generation_prompt }}",
        model_input_names=["input_ids", "attention_mask"],
    )


def decoder(kind="LlamaForCausalLM", **changes):
    model = getattr(transformers, kind)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": 0, "eos_token_id": 2}
    return model(model.config_class(**sizes | heads | tokens | changes, initializer_range=0.2))


def mean_loss(outputs, labels, num_items_in_batch=None):
    return cross_entropy(outputs.logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


class MeanOfRows(transformers.Trainer):
    """Each row counts the same, however long it is."""

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        labels = inputs.pop("labels")[:, 1:]
        losses = cross_entropy(model(**inputs).logits[:, :-1].mT, labels, reduction="none")
        return 3 * (losses.sum(1) / labels.ne(-100).sum(1)).mean()


class FusedHead(jobs.Bigram):
    """It returns no logits, and uses its head's weights inside its loss."""

    def __init__(self):
        super().__init__()
        self.head = torch.nn.Parameter(torch.randn(VOCABULARY, VOCABULARY) / 10)

    def forward(self, input_ids, attention_mask, labels):
        hidden = self.logits(input_ids)[:, :-1].flatten(0, 1)
        return {"loss": cross_entropy(hidden @ self.head, labels[:, 1:].flatten())}


class Residual(jobs.Bigram):
    """Its last module's input reaches the loss by a second way."""

    def __init__(self):
        super().__init__()
        self.last = torch.nn.Linear(VOCABULARY, VOCABULARY)

    def forward(self, input_ids, attention_mask, labels):
        hidden = self.logits(input_ids[:, :-1])
        return {"loss": cross_entropy((hidden + self.last(hidden)).mT, labels[:, 1:])}


def collate_choices(items):
    rows = [{"input_ids": item["input_ids"][::step]} for item in items for step in (1, -1, 2)]
    inputs = {k: v.reshape(len(items), 3, -1) for k, v in jobs.collate(rows).items()}
    return inputs | {"labels": torch.tensor([len(item["input_ids"]) % 3 for item in items])}


def collate_audio(items):
    clips = [np.sin(np.arange(40 + 10 * len(x["input_ids"])) * x["input_ids"][0]) for x in items]
    values = jobs.padded([clip.astype("f4") for clip in clips], 9)
    labels = jobs.padded([[1 + token % 11 for token in x["input_ids"][::3]] for x in items], -100)
    return {"input_values": values * (values < 9), "attention_mask": values < 9, "labels": labels}


def speech_model():
    rates = "hidden_dropout", "attention_dropout", "activation_dropout", "final_dropout"
    config = transformers.Wav2Vec2Config(
        **dict.fromkeys([*rates, "mask_time_prob", "layerdrop"], 0.0),
        **dict.fromkeys(["num_hidden_layers", "num_conv_pos_embedding_groups"], 1),
        **dict.fromkeys(["hidden_size", "intermediate_size"], 12),
        vocab_size=12,
        conv_dim=[4],
        conv_stride=[5],
        conv_kernel=[10],
        num_conv_pos_embeddings=4,
        feat_extract_norm="layer",
        ctc_loss_reduction="mean",
    )
    return transformers.Wav2Vec2ForCTC(config)


def plain(folder, rows, arguments, model, collator=jobs.collate, kind=transformers.Trainer, **more):
    function = more.pop("compute_loss_func", None)
    args = transformers.Seq2SeqTrainingArguments(str(folder), **arguments, **more)
    dataset = datasets.Dataset.from_list([{"input_ids": TOKENS[row]} for row in rows])
    args.remove_unused_columns = False
    return kind(model(), args, collator, dataset, compute_loss_func=function)


def of_trl(folder, rows, arguments, name, item, model=decoder, lora=False, **more):
    import peft
    import trl

    settings = {"bf16": False, "gradient_checkpointing": False} | arguments | more
    keywords = {"args": getattr(trl, f"{name}Config")(str(folder), **settings)}
    if lora:
        keywords["peft_config"] = peft.LoraConfig(
            r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False
        )
    if name == "DPO":
        keywords["ref_model"] = model()
    dataset = datasets.Dataset.from_list([item(TEXTS[row], TEXTS[row - 1]) for row in rows])
    make = getattr(trl, f"{name}Trainer")
    return make(model(), train_dataset=dataset, processing_class=tokenizer(), **keywords)


def text(own, other):
    return {"text": own}


def completion(own, other):
    return {"prompt": other, "completion": f" {own}"}


def chat(own, other):
    return {"messages": [{"role": "user", "content": other}, {"role": "assistant", "content": own}]}


def preference(own, other):
    return {"prompt": "w5 w6", "chosen": f" {own}", "rejected": f" {other}"}


def case(make, *positional, by_rows=False, longest=LONGEST, **keywords):
    """`by_rows` says that its loss is a mean over rows, and not over labels."""

    def build(folder, rows, **arguments):
        torch.manual_seed(0)
        return make(folder, rows, arguments, *positional, **keywords)

    build.by_rows, build.longest = by_rows, longest
    return build


CASES = {name: case(plain, by_rows=name == "classes", **task) for name, task in jobs.TASKS.items()}
CASES |= {
    "llama": case(plain, decoder),
    "mean_function": case(plain, decoder, compute_loss_func=mean_loss),
    "own_mean_of_rows": case(plain, decoder, kind=MeanOfRows, by_rows=True),
    "fused_head": case(plain, FusedHead),
    "residual": case(plain, Residual),
    "flattened": case(
        plain,
        functools.partial(decoder, use_cache=False),
        transformers.DataCollatorWithFlattening(),
    ),
    "choices": case(
        plain,
        lambda: transformers.BertForMultipleChoice(jobs.bert_config()),
        collate_choices,
        by_rows=True,
        longest=3 * LONGEST,
    ),
    "ctc": case(plain, speech_model, collate_audio, by_rows=True, longest=40 + 10 * LONGEST),
}
if HAS_TRL:
    PAIRS = {"by_rows": True, "longest": 2 * LONGEST + 6}
    CLASSIFIER = functools.partial(decoder, "LlamaForSequenceClassification", num_labels=1)
    CASES |= {
        "sft": case(of_trl, "SFT", text),
        "sft_lora": case(of_trl, "SFT", text, lora=True, gradient_checkpointing=True),
        "sft_completion": case(of_trl, "SFT", completion, longest=2 * LONGEST),
        "sft_chat": case(of_trl, "SFT", chat, longest=2 * LONGEST),
        "sft_padding_free": case(of_trl, "SFT", text, padding_free=True, max_length=None),
        "dpo": case(of_trl, "DPO", preference, **PAIRS),
        "reward": case(of_trl, "Reward", preference, CLASSIFIER, **PAIRS),
    }

TARGET = 1 + np.arange(ROWS) % 3
WAYS = {
    "sorted": lambda longest: {},
    "unequal": lambda longest: {"max_tokens": 3 * longest, "micro_batches": 4 // jobs.ranks() + 1},
    "weighted": lambda longest: {
        "target": TARGET,
        "weights": "unbiased",
        "max_tokens": 3 * longest,
    },
}
PACKED_WAYS = {
    "packed": lambda longest: {"pack": True},
    "packed_weighted": lambda longest: WAYS["weighted"](longest) | {"pack": True},
}
PACKABLE = [name for name in CASES if name.startswith(("llama", "mean_f", "flattened", "sft"))]
if not transformers.__version__.startswith("4"):  # Its GPT-2 lets packed rows see each other.
    PACKABLE += ["causal", "smoothed", "loss_function"]
EVERY_CASE = [(name, way) for name in CASES for way in WAYS]
EVERY_CASE += [(name, way) for name in PACKABLE for way in PACKED_WAYS]


def one_step(accumulation, **changes):
    every_step = {"logging_strategy": "steps", "logging_steps": 1}
    return jobs.plain_sgd(accumulation) | every_step | {"max_steps": 1} | changes


class Step(transformers.TrainerCallback):
    """Takes a trainer's first step. With plain SGD at a rate of 1, the change is the gradient."""

    def __init__(self, trainer):
        self.trainer = trainer
        trainer.args.learning_rate = 1.0
        trainer.add_callback(self)
        before = jobs.parameters(trainer)
        trainer.train()
        self.gradient = before - jobs.parameters(trainer)
        self.logs = trainer.state.log_history[0]

    def result(self):
        rows = {"rows": self.batch.indices.tolist(), "weights": self.batch.weights.tolist()}
        return {"gradient": self.gradient, "logs": self.logs} | rows

    def on_step_begin(self, *_, **__):
        if hasattr(self.trainer, "_varibatch"):
            self.batch = self.trainer._varibatch.run.fetch(0)


def attached_step(name, way, folder, client, **changes):
    build = CASES[name]
    trainer = build(folder, range(ROWS), **one_step(3, **changes))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*attach")
        attach(trainer, client=client, **(WAYS | PACKED_WAYS)[way](build.longest))
        return Step(trainer).result()


def main(folder):
    client = varibatch.Client()
    results = {key: attached_step(*key, folder, client) for key in EVERY_CASE}
    torch.save(results, Path(folder, f"{os.environ['RANK']}.pt"))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
