"""Small jobs under each `attach`, which stop at a checkpoint or go on from one. Never change them.

Each takes a client, a folder and a last step. It resumes if the folder has a checkpoint, saves one
at its last step, and returns the rows of each micro-batch that it trained on.
"""

import itertools

import accelerate
import datasets
import lightning
import numpy as np
import torch
import transformers
from torch.utils.data import DataLoader

import varibatch.accelerate
import varibatch.lightning
import varibatch.transformers
from tests.releases.inputs import ATTRIBUTES, BATCH_SIZE, DATASETS, ROWS, SIGNALS
from varibatch.torch import BatchSampler


def under_accelerate(client, folder, until):
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
    sampler = BatchSampler(client, "labelled", global_batch_size=BATCH_SIZE, job="accelerate")
    loader = varibatch.accelerate.attach(accelerator, DataLoader(range(ROWS)), sampler)
    if folder.exists():
        accelerator.load_state(folder)
    trained = []
    for rows in itertools.chain.from_iterable(itertools.repeat(loader)):
        sampler.report(SIGNALS["narrow"][rows])
        accelerator.backward(torch.zeros((), requires_grad=True))
        trained.append(rows.tolist())
        if sampler.step == until:
            break
    accelerator.save_state(folder)
    return trained


def under_lightning(client, folder, until):
    sampler = BatchSampler(client, "labelled", global_batch_size=BATCH_SIZE, job="lightning")
    trained, path = [], folder / "last.ckpt"

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.zeros(()))

        def training_step(self, rows):
            sampler.report(SIGNALS["narrow"][rows])
            trained.append(rows.tolist())
            return self.bias * 1

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    trainer = lightning.Trainer(
        accelerator="cpu", max_steps=until, accumulate_grad_batches=2, barebones=True
    )
    varibatch.lightning.attach(trainer, sampler)
    trainer.fit(Module(), DataLoader(range(ROWS)), ckpt_path=path if path.exists() else None)
    trainer.save_checkpoint(path)
    return trained


def _arguments(folder, until):
    return {
        "output_dir": str(folder),
        "max_steps": until,
        "save_steps": until,
        "optim": "sgd",
        "lr_scheduler_type": "constant",
        "report_to": "none",
        "logging_strategy": "no",
        "disable_tqdm": True,
        "use_cpu": True,
    }


def _train(trainer, folder, **options):
    resumes = any(folder.glob("checkpoint-*"))
    varibatch.transformers.attach(trainer, **options)
    trainer.train(resume_from_checkpoint=resumes)


def _language_model(folder, until, **options):
    """A row's first token is its number."""
    columns = ATTRIBUTES["described"]
    lengths = 2 + np.minimum(columns["length"], 14)
    dataset = datasets.Dataset.from_dict(
        {
            "input_ids": [[row, *range(1, length)] for row, length in enumerate(lengths)],
            "source": columns["source"].tolist(),
            "embedding": DATASETS["labelled"]()[0].tolist(),
        }
    )

    def collate(items):
        rows = [torch.tensor(item["input_ids"]) for item in items]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        return {"input_ids": labels.clamp(min=0), "attention_mask": labels >= 0, "labels": labels}

    torch.manual_seed(0)
    sizes = {"n_embd": 4, "n_layer": 1, "n_head": 1, "n_positions": 16, "vocab_size": ROWS}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    step = {"per_device_train_batch_size": 6, "gradient_accumulation_steps": 2}
    args = transformers.TrainingArguments(**_arguments(folder, until), **step)
    trainer = transformers.Trainer(transformers.GPT2LMHeadModel(config), args, collate, dataset)
    trained = _record_steps(trainer, lambda inputs: inputs["input_ids"][:, 0])
    _train(trainer, folder, **options)
    return trained


def _record_steps(trainer, rows_of):
    trained, step = [], trainer.training_step

    def record(model, inputs, *rest, **named):
        trained.append(rows_of(inputs).tolist())
        return step(model, inputs, *rest, **named)

    trainer.training_step = record
    return trained


def under_trainer(client, folder, until):
    return _language_model(folder, until, features="embedding", mix_by="source", max_tokens=48)


def under_trainer_with_focus(client, folder, until):
    return _language_model(folder, until, focus=True)


def _sentence_model(folder, until, method, **arguments):
    """Rows 2i and 2i + 1 share an anchor. Row i's positive is word i."""
    import sentence_transformers as st
    from sentence_transformers import losses, models
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel

    torch.manual_seed(0)
    words = Tokenizer(WordLevel({f"w{word}": word for word in range(2 * ROWS)}, "w0"))
    model = st.SentenceTransformer(modules=[models.StaticEmbedding(words, embedding_dim=4)])
    dataset = datasets.Dataset.from_dict(
        {
            "anchor": [f"w{ROWS + row // 2}" for row in range(ROWS)],
            "positive": [f"w{row}" for row in range(ROWS)],
        }
    )
    args = st.SentenceTransformerTrainingArguments(
        **_arguments(folder, until), **arguments, per_device_train_batch_size=12
    )
    loss = losses.MultipleNegativesRankingLoss(model)
    trainer = st.SentenceTransformerTrainer(model, args, train_dataset=dataset, loss=loss)
    trained = _record_steps(trainer, lambda inputs: inputs["positive_input_ids"])
    _train(trainer, folder, method=method)
    return trained


def under_sentence_trainer(client, folder, until):
    return _sentence_model(folder, until, "uniform", batch_sampler="no_duplicates")


def under_sentence_trainer_with_neighbors(client, folder, until):
    return _sentence_model(folder, until, "neighbors")


# A job, the step of its checkpoint, and how far its batches depend on no new arithmetic.
JOBS = {
    "accelerate": (under_accelerate, 14, 27),
    "lightning": (under_lightning, 14, 27),
    "trainer": (under_trainer, 11, 20),
    "focus": (under_trainer_with_focus, 11, 14),
    "sentences": (under_sentence_trainer, 11, 20),
    "neighbors": (under_sentence_trainer_with_neighbors, 11, 16),
    "neighbors-unsealed": (under_sentence_trainer_with_neighbors, 8, 16),
}
