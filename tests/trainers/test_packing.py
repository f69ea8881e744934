"""Packed rows under attach and in a plain loop. The matrix has their gradients."""

import functools

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

import varibatch
from tests.trainers import attach_jobs as jobs
from tests.trainers import matrix
from tests.trainers.attach_jobs import LONGEST, VOCABULARY, K, distance
from tests.trainers.matrix import ROWS, TOKENS, decoder
from tests.trainers.test_attach_data import received
from varibatch.torch import (
    BatchSampler,
    PackCollate,
    Weighted,
    WeightedCollate,
    check_packing,
    row_sums,
)
from varibatch.transformers import attach

ITEMS = [{"input_ids": row} for row in TOKENS]
SMALL = {"vocab_size": VOCABULARY, "hidden_size": 16, "num_hidden_layers": 2}


def refused(message):
    return pytest.raises(varibatch.InvalidArgumentError, match=message)


def llama_given(**forced):
    class Forced(transformers.LlamaForCausalLM):
        def forward(self, input_ids, **keywords):
            changes = {name: make(input_ids) for name, make in forced.items()}
            return super().forward(input_ids, **keywords | changes)

    return lambda: Forced(decoder().config)


LEAKY = {
    "bloom": lambda: transformers.BloomForCausalLM(transformers.BloomConfig(**SMALL, n_head=2)),
    "mamba": lambda: transformers.MambaForCausalLM(transformers.MambaConfig(**SMALL)),
    "lfm2": lambda: transformers.Lfm2ForCausalLM(
        transformers.Lfm2Config(
            **SMALL,
            intermediate_size=16,
            num_attention_heads=2,
            num_key_value_heads=2,
            layer_types=["conv", "full_attention"],
        )
    ),
    "cache": llama_given(use_cache=lambda _: True),
    "mask_of_ones": llama_given(attention_mask=torch.ones_like),
}


def trainer_of(folder, *task, steps=3, rows=range(ROWS), **more):
    arguments = matrix.one_step(3, max_steps=steps)
    return matrix.case(matrix.plain, *task, **more)(folder, rows, **arguments)


@pytest.mark.parametrize("name", LEAKY)
def test_a_model_whose_rows_would_see_each_other_is_refused(client, tmp_path, name):
    trainer = trainer_of(tmp_path, LEAKY[name])
    attach(trainer, client=client, pack=True)
    with refused("this model cannot train on packed rows"):
        trainer.train()
    assert trainer.state.global_step == 0

    def forward(pack):
        # Given the boundaries too, some models say themselves that they cannot.
        return trainer.model(pack["input_ids"], position_ids=pack["position_ids"], use_cache=False)

    with refused("its rows would see each other"):
        check_packing(trainer.model, PackCollate()(ITEMS[:3]), forward)


@pytest.mark.parametrize("kind", ["LlamaForCausalLM", "Qwen2ForCausalLM", "MixtralForCausalLM"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_model_that_keeps_rows_apart_passes_unchanged(kind, dtype):
    model, state = decoder(kind).to(dtype).train(), torch.get_rng_state()
    check_packing(model, PackCollate(pad_to=64)(ITEMS[:3]))
    assert model.training
    assert torch.equal(state, torch.get_rng_state())
    assert all(each.grad is None for each in model.parameters())


def test_a_collator_that_joins_rows_for_a_leaky_model_is_told_of(client, tmp_path):
    trainer = trainer_of(tmp_path, LEAKY["mask_of_ones"], transformers.DataCollatorWithFlattening())
    with pytest.warns(UserWarning, match="its rows would see each other"):
        parts = received(trainer, client)
    assert [int(part["position_ids"].eq(0).sum()) for part in parts] == [4] * 9


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own_mean_of_rows", "differs between padded and packed rows"),
        ("classes", "'labels' has no value for each token"),
        ("seq2seq", "'labels' has no value for each token"),
        ("choices", "one sequence"),
    ],
)
def test_what_packing_would_change_is_refused(client, tmp_path, name, message):
    with refused(message):
        received(matrix.CASES[name](tmp_path, range(ROWS), **matrix.one_step(3)), client, pack=True)


@pytest.mark.parametrize("name", ["llama", "flattened", "sft_padding_free"])
def test_packs_are_even_and_the_logs_say_so(client, tmp_path, name):
    if name not in matrix.CASES:
        pytest.skip("needs TRL")
    trainer = matrix.CASES[name](tmp_path, range(ROWS), **matrix.one_step(3, max_steps=3))
    parts = received(trainer, client, **({"pack": True} if name == "llama" else {}))
    sizes = np.reshape([part["input_ids"].shape for part in parts], (3, 3, 2))
    assert (sizes[..., 0] == 1).all()
    fill = sizes[..., 1].mean(1) / sizes[..., 1].max(1)
    assert fill.min() > 0.93
    logs = trainer.state.log_history[:3]
    assert [entry["varibatch_pack_fill"] for entry in logs] == pytest.approx(fill, abs=1e-4)
    assert [entry["varibatch_rank_wait_seconds"] for entry in logs] == [0] * 3
    for part in parts:
        starts = part["position_ids"] == 0
        assert "attention_mask" not in part
        assert part["labels"][starts].eq(-100).all()


def test_a_run_resumes_exactly_and_may_begin_to_pack(client, tmp_path):
    def run(checkpoint=None, **options):
        trainer = trainer_of(tmp_path, decoder, steps=5)
        trainer.args.save_strategy, trainer.args.save_steps = "no" if checkpoint else "steps", 2
        attach(trainer, client=client, **options)
        trainer.train(checkpoint and str(tmp_path / checkpoint))
        return jobs.parameters(trainer)

    packed = run(pack=True, max_tokens=2 * LONGEST)
    assert torch.equal(run("checkpoint-2", pack=True, max_tokens=2 * LONGEST), packed)
    torch.testing.assert_close(run("checkpoint-2"), packed)


def test_max_tokens_holds_and_a_row_that_is_too_long_is_named(client, tmp_path):
    parts = received(trainer_of(tmp_path, decoder), client, pack=True, max_tokens=30)
    assert max(part["input_ids"].numel() for part in parts) <= 30
    longest = max(range(ROWS), key=lambda row: len(TOKENS[row]))
    with refused(f"row {longest} has"):
        attach(trainer_of(tmp_path, decoder), client=client, pack=True, max_tokens=12)


@pytest.mark.parametrize("window", [None, 4])
def test_attention_by_row_changes_no_gradient(client, tmp_path, monkeypatch, window):
    own, sizes = torch.nn.functional.scaled_dot_product_attention, []
    model = functools.partial(decoder, "MistralForCausalLM", sliding_window=window)
    whole, packed = (trainer_of(tmp_path, model, steps=1, rows=range(K)) for _ in range(2))
    packed.args.gradient_checkpointing = True
    attach(packed, client=client, pack=True, micro_batches=1)
    monkeypatch.setattr(
        torch.nn.functional,
        "scaled_dot_product_attention",
        lambda query, *a, **k: sizes.append(query.shape[2]) or own(query, *a, **k),
    )
    found = jobs.gradient(packed)
    assert max(sizes) < 2 * LONGEST < sum(map(len, TOKENS[:K]))
    assert packed.model.config._attn_implementation == "sdpa"
    assert distance(found, jobs.gradient(whole)) < 1e-4


def test_pack_keeps_the_sources_that_trls_packing_drops(client, tmp_path):
    pytest.importorskip("trl")

    def trainer(**arguments):
        def item(own, other):
            return {"text": own, "source": "ab"[len(own) % 2]}

        build = matrix.case(matrix.of_trl, "SFT", item, **arguments)
        return build(tmp_path, range(ROWS), **matrix.one_step(3))

    with refused("dropped the column 'source'.*pack=True"):
        attach(trainer(packing=True, max_length=16), client=client, mix_by="source")
    assert len(received(trainer(), client, mix_by="source", pack=True)) == 3


@pytest.mark.parametrize("pad_to", [None, 48])
def test_a_plain_loop_on_unequal_ranks_has_the_gradient_of_the_unpacked_step(client, pad_to):
    torch.manual_seed(0)
    client.upload("packs", None, attributes={"length": [len(row) for row in TOKENS]})
    model, rows, shapes = decoder(), [], set()
    options = {"global_batch_size": 13, "length": "length", "pack": True, "max_tokens": 48}

    def gradient():
        found = torch.cat([each.grad.flatten() for each in model.parameters()])
        model.zero_grad()
        return found

    for rank in range(2):
        sampler = BatchSampler(client, "packs", rank=rank, world_size=2, **options)
        collate, parts = WeightedCollate(PackCollate(pad_to=pad_to)), sampler.plan.micro_batches
        loader = DataLoader(Weighted(ITEMS), batch_sampler=sampler, collate_fn=collate)
        for _, (pack, weights) in zip(range(parts), loader, strict=False):
            labels = pack.pop("labels")[0, 1:]
            losses = cross_entropy(model(**pack).logits[0, :-1], labels, reduction="none")
            ((weights * row_sums(losses, pack, len(weights))).mean() / parts / 2).backward()
            shapes.add(str({name: np.shape(value) or value for name, value in pack.items()}))
        rows += next(client.batches("packs", 13, length="length")).indices.tolist() if rank else []
    found, padded = gradient(), jobs.collate([ITEMS[row] for row in rows])
    logits = model(padded["input_ids"], padded["attention_mask"]).logits[:, :-1].mT
    (cross_entropy(logits, padded["labels"][:, 1:], reduction="sum") / 13).backward()
    assert distance(found, gradient()) < 1e-5
    assert (len(shapes) == 1) == (pad_to is not None)
    with refused("weights must reach the loss"):
        iter(DataLoader(ITEMS, batch_sampler=BatchSampler(client, "packs", **options)))


def test_a_pack_keeps_the_labels_of_a_collator_that_pads_on_the_left():
    words = matrix.tokenizer()
    words.padding_side = "left"
    items = [
        {"input_ids": [5, 6, 7], "labels": [-100, -100, 7]},
        {"input_ids": [8, 9], "labels": [8, 9]},
    ]
    pack = PackCollate(transformers.DataCollatorForSeq2Seq(words))(items)
    assert {name: torch.as_tensor(value).tolist() for name, value in pack.items()} == {
        "input_ids": [[5, 6, 7, 8, 9]],
        "labels": [[-100, -100, 7, -100, 9]],
        "position_ids": [[0, 1, 2, 0, 1]],
        "seq_idx": [[0, 0, 0, 1, 1]],
        "cu_seq_lens_q": [0, 3, 5],
        "cu_seq_lens_k": [0, 3, 5],
        "max_length_q": 3,
        "max_length_k": 3,
        "use_cache": False,
    }
    with refused("5 tokens, above pad_to=4"):
        PackCollate(pad_to=4)(items)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"target": matrix.TARGET, "weights": "unbiased"}], ids=len)
def test_a_compiled_model_gets_one_shape_and_the_same_gradient(client, tmp_path, options):
    found = []
    for backend in None, "aot_eager":
        torch.compiler.reset()
        trainer = trainer_of(tmp_path, decoder, torch_compile_backend=backend)
        parts = received(trainer, client, pack=True, max_tokens=48, **options)
        found.append(jobs.parameters(trainer))
    assert {part["input_ids"].shape for part in parts} == {(1, 48)}
    torch.testing.assert_close(*found)
