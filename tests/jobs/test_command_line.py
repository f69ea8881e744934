"""The command line describes a job as the Python client does."""

import numpy as np
import pytest

from tests.support.cli import assert_refused, lines, save
from tests.support.data import gaussian

ROWS = np.arange(120)


@pytest.fixture(scope="module")
def corpus(client):
    attributes = {
        "source": np.where(ROWS % 3, "web", "a=b"),
        "question": ROWS // 2,
        "answer": ROWS % 50,
        "length": 1 + ROWS * 7 % 23,
    }
    return client.upload("command-line-corpus", gaussian(120, 4), attributes=attributes).name


def test_sample_takes_every_option_of_a_job(cli, client, corpus, tmp_path):
    mask = ROWS < 99
    [mask_file] = save(tmp_path, mask=mask)
    flags = ["--mix-by=source", "--mix=web=0.7,a=b=0.3", "--distinct=question,answer"]
    flags += ["--length=length", "--micro-batches=3", "--max-tokens=60", "--target-by=length"]
    options = {"mix_by": "source", "mix": {"web": 0.7, "a=b": 0.3}, "target_by": "length"}
    options |= {"distinct": ["question", "answer"], "length": "length", "rows": mask}
    stream = client.batches(
        corpus, 12, count=4, rank=1, world_size=2, micro_batches=3, max_tokens=60, **options
    )
    expected = [[(p.indices.tolist(), p.weights.tolist()) for p in b.parts] for b in stream]
    for rows in ("--rows=0:99", f"--rows-mask={mask_file}"):
        result = cli(
            "sample", corpus, "-k12", "--count=4", "--rank=1", "--world-size=2", rows, *flags
        )
        assert [
            [(part["indices"], np.float32(part["weights"]).tolist()) for part in line["parts"]]
            for line in lines(result)
        ] == expected


def test_sample_packs(cli, client, corpus):
    options = {"length": "length", "pack": True, "attention_length": 9, "micro_batches": 2}
    stream = client.batches(corpus, 13, count=4, rank=1, world_size=3, **options)
    flags = "--length=length", "--pack", "--attention-length=9", "--micro-batches=2"
    result = cli("sample", corpus, "-k13", "--count=4", "--rank=1", "--world-size=3", *flags)
    assert [[part["indices"] for part in line["parts"]] for line in lines(result)] == [
        [part.indices.tolist() for part in batch.parts] for batch in stream
    ]


def test_select_goes_on_from_the_given_rows(cli, client, corpus):
    flags = ("--count=5", "--given=3,10:12", "--rows=0:60", "--distinct=question", "--method=sbq")
    options = {"given": [3, 10, 11], "rows": range(60), "distinct": "question", "method": "sbq"}
    assert lines(cli("select", corpus, *flags)) == client.select(corpus, 5, **options).tolist()
    assert lines(cli("select", corpus, "--count=5")) == client.select(corpus, 5).tolist()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--mix-by=source", "--mix=web"), "NAME=NUMBER"),
        (("--mix-by=source", "--mix=web=0.5,web=0.5"), "each name once"),
        (("--rows=1,1,2:9",), "row 1 twice"),
        (("--method=kdpp", "--mix-by=source"), "kdpp takes no mix_by"),
    ],
)
def test_bad_flags_of_a_job_are_named(cli, corpus, flags, cause):
    assert_refused(cli("sample", corpus, "-k4", *flags, check=False), cause)


def test_row_numbers_are_not_taken_for_a_mask(cli, corpus, tmp_path):
    [path] = save(tmp_path, rows=ROWS)
    assert_refused(cli("sample", corpus, "-k4", "--rows-mask", path, check=False), "--rows")
