"""neighbors follows a model's embeddings, in a plain loop and under Sentence Transformers."""

import gc

import datasets
import numpy as np
import pytest
import sentence_transformers as st
import torch
import transformers
from sentence_transformers import losses, models

import varibatch
from tests.trainers.attach_jobs import (
    ROWS,
    STEPS_PER_EPOCH,
    bert_config,
    make_sentence_trainer,
    make_trainer,
    parameters,
    plain_sgd,
    repeats_a_word,
)
from varibatch.torch import BatchSampler
from varibatch.transformers import attach

ISLAND = np.random.default_rng(0).permutation(256) // 16
EMBEDDINGS = torch.eye(100)[ISLAND] + 0.01 * torch.randn(256, 100, generator=torch.manual_seed(0))


def loop(sampler, epochs, states):
    batches = []
    for _ in range(sampler.epoch, epochs):
        for rows in sampler.follow(sampler):
            sampler.report(EMBEDDINGS[rows].bfloat16())
            batches.append(list(rows))
            states.append(sampler.state_dict())
    return batches


def test_the_next_epoch_groups_by_what_was_reported_and_resumes_exactly(client):
    client.upload("bare", None, attributes={"row": np.arange(256)})
    options = {"global_batch_size": 16, "method": "neighbors", "hard_core": 0}
    states = []
    batches = loop(BatchSampler(client, "bare", **options), 3, states)
    islands = [len(set(ISLAND[rows])) for rows in batches]
    assert np.mean(islands[:16]) > 8
    assert max(islands[16:]) <= 2
    for step in 5, 16, 21:
        resumed = BatchSampler(client, "bare", **options)
        resumed.load_state_dict(states[step - 1])
        assert loop(resumed, 3, []) == batches[step:]


def test_watch_names_report(client):
    client.upload("bare", None, attributes={"row": np.arange(256)})
    sampler = BatchSampler(client, "bare", global_batch_size=16, method="neighbors")
    next(iter(sampler.follow(sampler)))
    with pytest.raises(varibatch.InvalidArgumentError, match=r"report\(embeddings\)"):
        sampler.watch(torch.ones(16, 2, requires_grad=True))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """The folder of a tiny BERT."""
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{word}" for word in range(120))]
    (folder / "vocab.txt").write_text("\n".join(words))
    torch.manual_seed(0)
    transformers.BertModel(bert_config()).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return str(folder)


TEXTS = {
    "anchor": [f"w{row} " * (1 + row % 3) for row in range(ROWS)],
    "positive": [f"w{row + ROWS} " * (1 + row % 4) for row in range(ROWS)],
    "negative": [f"w{row} w1" for row in range(ROWS)],
}


def frozen_trainer(folder, encoder, make_loss, accumulation=1):
    model = st.SentenceTransformer(modules=[models.Transformer(encoder), models.Pooling(8)])
    arguments = plain_sgd(accumulation) | {"learning_rate": 0.0}
    return st.SentenceTransformerTrainer(
        model,
        st.SentenceTransformerTrainingArguments(str(folder), **arguments),
        train_dataset=datasets.Dataset.from_dict(TEXTS),
        eval_dataset=datasets.Dataset.from_dict(TEXTS),
        loss=make_loss(model),
    )


def cached(model):
    return losses.CachedMultipleNegativesRankingLoss(model, mini_batch_size=5)


def truncating(model):
    return losses.MatryoshkaLoss(
        model, losses.MultipleNegativesRankingLoss(model), [8, 4, 2], n_dims_per_step=1
    )


@pytest.mark.parametrize(
    ("make_loss", "accumulation"),
    [
        (losses.MultipleNegativesRankingLoss, 1),
        (losses.MultipleNegativesRankingLoss, 2),
        (cached, 1),
        (truncating, 1),
    ],
)
def test_attach_reports_each_rows_two_sides_and_embeds_nothing_more(
    client, tmp_path, encoder, monkeypatch, make_loss, accumulation
):
    reported, report = [], varibatch.Feedback.report

    def note(feedback, step, rows, signals):
        reported.extend(zip(rows, torch.as_tensor(signals), strict=True))
        report(feedback, step, rows, signals)

    def passes(trainer):
        seen = []
        with trainer.model[0].register_forward_pre_hook(lambda *_: seen.append(1)):
            trainer.train()
        return len(seen)

    monkeypatch.setattr(varibatch.Feedback, "report", note)
    trainer = frozen_trainer(tmp_path, encoder, make_loss, accumulation)
    attach(trainer, client=client, method="neighbors")
    assert passes(trainer) == passes(frozen_trainer(tmp_path, encoder, make_loss, accumulation))
    trainer.evaluate()
    sides = [trainer.model.encode(TEXTS[name], normalize_embeddings=True) for name in TEXTS]
    assert sorted(row for row, _ in reported) == sorted(2 * list(range(ROWS)))
    for row, embedding in reported:
        assert np.allclose(embedding, sides[0][row] + sides[1][row], atol=1e-4)


def test_a_loss_that_embeds_in_another_order_is_refused(client, tmp_path, encoder):
    class Backwards(losses.MultipleNegativesRankingLoss):
        def forward(self, columns, labels):
            return super().forward(columns[::-1], labels)

    trainer = frozen_trainer(tmp_path, encoder, Backwards)
    attach(trainer, client=client, method="neighbors")
    with pytest.raises(varibatch.InvalidArgumentError, match="in order"):
        trainer.train()


@pytest.mark.parametrize("step", [3, STEPS_PER_EPOCH, 7])
def test_with_no_client_texts_do_not_repeat_and_a_new_server_resumes_exactly(tmp_path, step):
    def train(checkpoint=None, **arguments):
        trainer = make_sentence_trainer(tmp_path, num_train_epochs=3, **arguments)
        attach(trainer, method="neighbors")
        trainer.train(checkpoint)
        return trainer.trained, parameters(trainer)

    batches, final = train(save_strategy="steps", save_steps=step)
    assert not any(map(repeats_a_word, batches))
    gc.collect()  # Ends the first server.
    resumed, again = train(f"{tmp_path}/checkpoint-{step}")
    assert resumed == batches[step:]
    assert torch.equal(again, final)


def test_a_run_that_can_have_no_neighbours_is_told(client, tmp_path):
    with pytest.raises(varibatch.InvalidArgumentError, match="needs features"):
        attach(make_trainer(tmp_path), client=client, method="neighbors")
    trainer = make_sentence_trainer(tmp_path, num_train_epochs=1)
    attach(trainer, client=client, method="neighbors")
    with pytest.warns(UserWarning, match="plain shuffle"):
        trainer.train()
