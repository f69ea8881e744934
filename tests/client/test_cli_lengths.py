"""`varibatch compare --length`, against counts from the Python client's batches."""

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import PROGRAM, assert_refused
from tests.support.reports import MARKUP, compare, compare_file, in_browser
from tests.support.server import run

LENGTHS = np.random.default_rng(0).geometric(0.05, 3200)
STEPS, RANKS = 100, 2


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lengths")
    path = folder / "corpus.parquet"
    pd.DataFrame({"text": "words", MARKUP: LENGTHS}).to_parquet(path)
    shape = ("-k32", "--micro-batches=4", f"--world-size={RANKS}", f"--steps={STEPS}")
    return folder, *compare_file(folder, path, "--length=1", *shape)


def measure(client, **options):
    ranks = [
        client.batches("corpus", 32, count=STEPS, rank=rank, world_size=RANKS, **options)
        for rank in range(RANKS)
    ]
    parts = [[[LENGTHS[p.indices] for p in batch.parts] for batch in rank] for rank in ranks]
    tokens, padded = (
        np.array([[[size(part) for part in step] for step in rank] for rank in parts])
        for size in (np.sum, lambda part: len(part) * part.max())
    )
    steps, work = tokens.sum(axis=(0, 2)), padded.sum(axis=2)
    return {
        "padding": 1 - tokens.sum() / padded.sum(),
        "spread": steps.std(ddof=1) / steps.mean(),
        "waiting": 1 - work.mean() / work.max(axis=0).mean(),
        "largest_part": padded.max(),
    }


def test_the_figures_are_those_of_the_line_to_paste(client, compared):
    _, results, methods = compared
    client.upload("corpus", None, attributes={MARKUP: LENGTHS})
    pasted = {}
    names = {"trainer": None, "attach": lambda _, **options: pasted.update(options)}
    exec(results["python"][1], names)
    assert pasted["max_tokens"] == 4 * LENGTHS.max()
    shuffle = {"method": "uniform", "micro_batches": 4}
    for name, options in (results["choice"], pasted), ("uniform", shuffle):
        expected = measure(client, seed=1, **options)
        [found] = methods[name]["runs"][1]["curve"]
        assert {metric: found[metric] for metric in expected} == pytest.approx(expected)


def test_grouping_by_length_is_shown_with_its_uneven_steps(compared):
    _, results, methods = compared
    grouped, chosen = (
        methods[name]["runs"][0] for name in ("grouped by length", results["choice"])
    )
    assert sum(grouped["step_tokens"]) == sum(chosen["step_tokens"]) == LENGTHS.sum()
    assert grouped["curve"][0]["padding"] < chosen["curve"][0]["padding"]
    assert grouped["curve"][0]["spread"] > 5 * chosen["curve"][0]["spread"]
    assert "Grouping by length pads" in results["recommendation"]


@pytest.mark.parametrize(
    ("lengths", "flags", "advice"),
    [
        (np.full(500, 7), (), "Keep a plain reshuffle."),
        (LENGTHS, ("--micro-batches=1",), "see --micro-batches and --world-size."),
        # More parts would pad less under any method.
        (LENGTHS, ("--method=uniform --micro-batches 32",), "Keep a plain reshuffle."),
    ],
)
def test_no_gain_is_claimed_where_there_is_none(tmp_path, lengths, flags, advice):
    results, _ = compare(tmp_path, lengths[:, None], "--length=0", "--steps=50", *flags)
    assert results["choice"] == "uniform"
    assert results["recommendation"].endswith(advice)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--length=text",), "'text' is not lengths"),
        (("--length=score",), "'score' is not lengths"),
        (("--length=offset",), "'offset' is not lengths"),
        (("--length=absent",), "absent"),
        (("--length=tokens", "--world-size=3"), "give a multiple of 3"),
        (("--length=tokens", "--world-size=0"), "--world-size"),
        (("--length=tokens", "--micro-batches=0"), "--micro-batches"),
        (("--length=tokens", "--method=herded_epochs --max-tokens 5"), "max_tokens"),
        (("--micro-batches=2",), "requires --length"),
    ],
)
def test_bad_lengths_are_named(tmp_path, flags, cause):
    columns = {"text": "words", "score": LENGTHS + 0.5, "offset": LENGTHS - 3, "tokens": LENGTHS}
    pd.DataFrame(columns).to_parquet(tmp_path / "x.parquet")
    assert_refused(run(PROGRAM, "compare", "x.parquet", *flags, cwd=tmp_path, check=False), cause)


@pytest.mark.slow
def test_a_browser_draws_the_lengths_and_their_name_stays_text(compared):
    folder, results, _ = compared
    page = in_browser(folder)
    assert page.plots() == {"Over all steps", "Tokens in each of the first steps"}
    assert MARKUP in results["choice"]
    assert {results["choice"], results["recommendation"], "\n".join(results["python"])} <= {
        *page.text
    }
    assert not page.all("img")
