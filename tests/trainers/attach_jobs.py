"""Tiny models under the real trainers, and a job that takes them through several scenes.

    python -m tests.trainers.attach_jobs FOLDER SCENE...

Each scene leaves FOLDER/SCENE.RANK.pt.
"""

import os
import sys
import time
from pathlib import Path

import datasets
import numpy as np
import torch
import transformers

import varibatch
from varibatch.torch import BatchSampler
from varibatch.transformers import attach

ROWS, K, VOCABULARY, LONGEST = 60, 12, 128, 24
STEPS_PER_EPOCH = ROWS // K
FIRST_ROW_TOKEN = 8  # A row's first token is this plus its number.


def corpus(rows=ROWS):
    random = np.random.default_rng(0)
    lengths = np.minimum(1 + random.geometric(0.15, rows), LONGEST)
    tokens = [
        [FIRST_ROW_TOKEN + row, *random.integers(FIRST_ROW_TOKEN, VOCABULARY, length - 1).tolist()]
        for row, length in enumerate(lengths)
    ]
    return datasets.Dataset.from_dict(
        {
            "input_ids": tokens,
            "source": ["code" if row % 3 == 0 else "web" for row in range(rows)],
            "topic": [row // 2 for row in range(rows)],
            "embedding": random.normal(size=(rows, 4)).tolist(),
        }
    )


def padded(rows, value):
    tensors = [torch.as_tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)


def collate(items):
    labels = padded([item["input_ids"] for item in items], -100)
    return {"input_ids": labels.clamp(min=0), "attention_mask": labels >= 0, "labels": labels}


def collate_at_random(items):
    """Draws from the global generator, as masking does."""
    batch = collate(items)
    batch["labels"][:, 2:][torch.rand(batch["labels"][:, 2:].shape) < 0.3] = -100
    return batch


def collate_targets(items):
    return collate(items) | {"labels": padded([item["input_ids"][::2] for item in items], -100)}


def collate_masked(items):
    """Rows of under four tokens have no label, so a part of short rows may have none."""
    batch = collate(items)
    is_masked = (torch.arange(batch["labels"].shape[1]) % 4 == 3) & batch["attention_mask"]
    batch["input_ids"][is_masked], batch["labels"][~is_masked] = 1, -100
    return batch


def collate_classes(items):
    return collate(items) | {"labels": torch.tensor([len(item["input_ids"]) % 2 for item in items])}


def gpt2(dropout=0.0):
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": LONGEST}
    rates = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], dropout)
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **rates, **tokens))


def t5():
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=VOCABULARY, dropout_rate=0.0, decoder_start_token_id=0, **sizes
    )
    return transformers.T5ForConditionalGeneration(config)


def bert_config():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return transformers.BertConfig(vocab_size=VOCABULARY, num_attention_heads=2, **sizes, **rates)


class Bigram(torch.nn.Module):
    """A language model that takes no loss kwargs, and averages its own tokens."""

    def __init__(self):
        super().__init__()
        self.logits = torch.nn.Embedding(VOCABULARY, VOCABULARY)

    def forward(self, input_ids, attention_mask, labels):
        logits = self.logits(input_ids[:, :-1]).flatten(0, 1)
        return {"loss": torch.nn.functional.cross_entropy(logits, labels[:, 1:].flatten())}


class DeafBigram(Bigram):
    """Takes num_items_in_batch and ignores it."""

    def forward(self, input_ids, attention_mask, labels, **_):
        return super().forward(input_ids, attention_mask, labels)


def summed_loss(outputs, labels, num_items_in_batch):
    logits, targets = outputs.logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten()
    return torch.nn.functional.cross_entropy(logits, targets, reduction="sum") / num_items_in_batch


TASKS = {
    "causal": {"model": gpt2},
    "smoothed": {"model": gpt2, "label_smoothing_factor": 0.1},
    "loss_function": {"model": gpt2, "compute_loss_func": summed_loss},
    "seq2seq": {"model": t5, "collator": collate_targets, "kind": transformers.Seq2SeqTrainer},
    "masked": {
        "model": lambda: transformers.BertForMaskedLM(bert_config()),
        "collator": collate_masked,
    },
    "classes": {
        "model": lambda: transformers.BertForSequenceClassification(bert_config()),
        "collator": collate_classes,
    },
    "no_loss_kwargs": {"model": Bigram},
    "ignored_loss_kwargs": {"model": DeafBigram},
}
QUIET = {"report_to": "none", "disable_tqdm": True, "use_cpu": True, "logging_strategy": "no"}


def ranks():
    return int(os.environ.get("WORLD_SIZE", 1))


def plain_sgd(accumulation):
    """A step's change of the parameters is then its gradient, times the rate."""
    return QUIET | {
        "per_device_train_batch_size": K // accumulation // ranks(),
        "gradient_accumulation_steps": accumulation,
        "optim": "sgd",
        "learning_rate": 0.1,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0.0,
        "save_strategy": "no",
        "num_train_epochs": 2,
        "ddp_backend": "gloo" if ranks() > 1 else None,
    }


def make_trainer(
    folder,
    model=gpt2,
    collator=collate,
    kind=transformers.Trainer,
    dataset=None,
    accumulation=2,
    compute_loss_func=None,
    **arguments,
):
    """Its `trained` and `evaluated` list the rows of each micro-batch that reaches the model."""
    torch.manual_seed(0)
    is_seq2seq = kind is transformers.Seq2SeqTrainer
    make = transformers.Seq2SeqTrainingArguments if is_seq2seq else transformers.TrainingArguments
    args = make(str(folder), **plain_sgd(accumulation) | arguments)
    trainer = kind(
        model=model(),
        args=args,
        data_collator=collator,
        train_dataset=corpus() if dataset is None else dataset,
        eval_dataset=corpus(20),
        compute_loss_func=compute_loss_func,
    )
    trained, evaluated = trainer.trained, trainer.evaluated = [], []

    def note(module, _, inputs):
        rows = (inputs["input_ids"][:, 0] - FIRST_ROW_TOKEN).tolist()
        (trained if module.training else evaluated).append(rows)

    trainer.model.register_forward_pre_hook(note, with_kwargs=True)
    return trainer


def pairs():
    """Rows 2i and 2i + 1 share an anchor. Every fifth positive is another row's anchor."""
    return datasets.Dataset.from_dict(
        {
            "anchor": [f"w{row // 2}" for row in range(ROWS)],
            "positive": [f"w{(row + 9) % 29 if row % 5 == 0 else 40 + row}" for row in range(ROWS)],
        }
    )


def repeats_a_word(columns):
    rows = [set(row) for row in zip(*columns, strict=True)]
    return len(set().union(*rows)) < sum(map(len, rows))


def make_sentence_trainer(folder, dataset=None, accumulation=1, **arguments):
    """Its `trained` and `evaluated` list each micro-batch's words, by column."""
    import sentence_transformers as st
    from sentence_transformers import losses, models
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel

    torch.manual_seed(0)
    words = Tokenizer(WordLevel({f"w{word}": word for word in range(VOCABULARY)}, "w0"))
    model = st.SentenceTransformer(modules=[models.StaticEmbedding(words, embedding_dim=8)])
    loss = losses.MultipleNegativesRankingLoss(model)
    args = st.SentenceTransformerTrainingArguments(
        str(folder), **plain_sgd(accumulation) | arguments
    )
    trainer = st.SentenceTransformerTrainer(
        model,
        args,
        train_dataset=pairs() if dataset is None else dataset,
        eval_dataset=pairs().select(range(20)),
        loss=loss,
    )
    trained, evaluated = trainer.trained, trainer.evaluated = [], []

    def note(_, given):
        columns = [column["input_ids"].tolist() for column in given[0]]
        (trained if model.training else evaluated).append(columns)

    loss.register_forward_pre_hook(note)
    return trainer


def parameters(trainer):
    return torch.cat([each.detach().flatten() for each in trainer.model.parameters()]).cpu()


def gradient(trainer):
    """Of the first step."""
    before = parameters(trainer)
    trainer.args.max_steps, trainer.args.learning_rate = 1, 1.0
    trainer.train()
    return before - parameters(trainer)


def trainers_gradient(folder, rows, task):
    """What a trainer that is not attached gives these rows as one micro-batch."""
    whole = {"accumulation": 1, "per_device_train_batch_size": len(rows)}
    return gradient(make_trainer(folder, dataset=corpus().select(rows), **whole, **task))


def distance(found, expected):
    return float((found - expected).norm() / expected.norm())


class At(transformers.TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_end(self, args, state, control, **_):
        if state.global_step == self.step:
            self.action()


def outcome(trainer):
    return {"trained": trainer.trained, "parameters": parameters(trainer)}


def scene_by_rank(folder):
    trainer = make_trainer(folder, average_tokens_across_devices=False)
    attach(trainer, client=varibatch.Client(), micro_batches=3, max_tokens=3 * LONGEST)
    return {"gradient": gradient(trainer), "trained": trainer.trained}


def scene_local(folder):
    """With no client. It saves at every step."""
    trainer = make_trainer(folder / "local", save_strategy="steps", save_steps=1)
    attach(trainer, "embedding", max_tokens=2 * LONGEST)
    trainer.train()
    return outcome(trainer)


def scene_resumed(folder):
    """From a checkpoint of one process."""
    trainer = make_trainer(folder / "resumed", dataloader_num_workers=1)
    attach(trainer, "embedding", varibatch.Client(), max_tokens=2 * LONGEST)
    trainer.train(str(folder / "alone/checkpoint-3"))
    return outcome(trainer)


def scene_sentences(folder):
    results = []
    for checkpoint in None, str(folder / "sentences/checkpoint-7"):
        saving = {} if checkpoint else {"save_strategy": "steps", "save_steps": 7}
        trainer = make_sentence_trainer(
            folder / "sentences", batch_sampler="no_duplicates", **saving
        )
        attach(trainer, client=varibatch.Client())
        trainer.train(checkpoint)
        trainer.accelerator.wait_for_everyone()
        results.append(outcome(trainer))
    return results


def scene_focus(folder):
    saving = {"save_strategy": "steps", "save_steps": 7}
    trainer = make_trainer(folder / "focus", num_train_epochs=3, **saving)
    attach(trainer, focus=True, max_tokens=2 * LONGEST)
    trainer.train()
    return outcome(trainer)


def scene_neighbors(folder):
    trainer = make_sentence_trainer(folder / "neighbors")
    attach(trainer, method="neighbors")
    trainer.train()
    return outcome(trainer)


def scene_refusals(folder):
    def refusal(trainer, *arguments):
        try:
            attach(trainer, *arguments)
        except varibatch.Error as error:
            return str(error)
        return "none"

    rank, client = int(os.environ["RANK"]), varibatch.Client()
    results = {
        "unlike": refusal(make_trainer(folder, seed=rank), None, client),
        "one_rank": refusal(make_trainer(folder), "nothing" if rank else None, client),
    }
    for name, seed in ("disagreed", rank), ("agreed", 0):
        client.upload(name, np.eye(K))
        try:
            results[name] = len(list(BatchSampler(client, name, global_batch_size=4, seed=seed)))
        except varibatch.Error as error:
            results[name] = str(error)
    trainer = make_trainer(folder)
    os.environ["LOCAL_WORLD_SIZE"] = "1"  # As torchrun sets it on each of two machines.
    results["machines"] = refusal(trainer)
    os.environ["LOCAL_WORLD_SIZE"] = str(ranks())
    return results


def scene_paused(folder):
    """Waits within an epoch for FOLDER/go, with nothing read ahead."""
    trainer = make_trainer(folder)
    attach(trainer, "embedding", varibatch.Client(), max_tokens=2 * LONGEST)

    def pause():
        (folder / f"paused.{trainer.args.process_index}").touch()
        while not (folder / "go").exists():
            time.sleep(0.05)
        forget_read_ahead(trainer)

    trainer.add_callback(At(3, pause))
    trainer.train()
    return outcome(trainer)


def forget_read_ahead(trainer):
    """A stream holds thousands of such small steps, which would hide a dead server."""
    trainer._varibatch.run.close()


def scene_idle(folder):
    trainer = make_trainer(folder)
    attach(trainer)
    (folder / "attached").touch()
    time.sleep(200)


if __name__ == "__main__":
    for scene in sys.argv[2:]:
        result = globals()[f"scene_{scene}"](Path(sys.argv[1]))
        torch.save(result, Path(sys.argv[1], f"{scene}.{os.environ.get('RANK', 0)}.pt"))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
