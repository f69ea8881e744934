"""The embedding model of `train` and `compare`, against NumPy."""

import numpy as np
import pytest
import scipy.sparse
from scipy.special import log_softmax

from tests.support.cli import PROGRAM, assert_refused, lines, save
from tests.support.data import gaussian
from tests.support.reports import compare, in_browser
from tests.support.server import run

LEFT = 3 * gaussian(300, 5) + 1
RIGHT = LEFT @ gaussian(5, 7, seed=1) + gaussian(300, 7, seed=2)


def saved_maps(folder):
    return [
        [np.load(folder / f"{side}{name}.npy").astype(np.float64) for name in ("weights", "bias")]
        for side in ("", "partner_")
    ]


def cosines(left, right):
    left, right = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in (left, right))
    return left @ right.T


def test_the_towers_follow_the_weighted_gradient(cli, client, upload, tmp_path):
    left, right = save(tmp_path, left=LEFT, right=RIGHT)
    scales = [np.sqrt(16 / side.var(axis=0, dtype=np.float64).sum()) for side in (LEFT, RIGHT)]

    def train(rate):
        flags = ("--hidden=3", "-k5", "--method=kdpp", "--weights=unbiased", "--steps=1")
        cli(
            "train",
            "sgd",
            left,
            "--pairs",
            right,
            *flags,
            f"--learning-rate={rate}",
            "--output",
            tmp_path,
        )
        maps = zip(saved_maps(tmp_path), scales, strict=True)
        return np.hstack([weights / scale for (weights, _), scale in maps])

    [batch] = client.batches(upload(LEFT), 5, count=1, method="kdpp", weights="unbiased")
    assert batch.weights.std() > 0.01
    x, y = (
        ((side - side.mean(axis=0)) * scale)[batch.indices]
        for side, scale in zip((LEFT, RIGHT), scales, strict=True)
    )

    def loss(weights):
        logits = 20 * cosines(x @ weights[:, :5].T, y @ weights[:, 5:].T)
        return -(batch.weights * np.diag(log_softmax(logits, axis=1))).mean()

    start = train(1e-12)
    nudges = 1e-6 * np.eye(start.size).reshape(-1, *start.shape)
    slopes = [(loss(start + nudge) - loss(start - nudge)) / 2e-6 for nudge in nudges]
    assert (start - train(1)).ravel() == pytest.approx(slopes, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("sparse", [False, True])
def test_recall_is_that_of_the_saved_model_and_a_copy_of_the_partner_counts(cli, tmp_path, sparse):
    test = np.r_[0:290, 0:10]
    paths = save(tmp_path, a=LEFT, b=RIGHT, c=LEFT[test], d=RIGHT[test])
    if sparse:
        paths[3] = tmp_path / "d.npz"
        scipy.sparse.save_npz(paths[3], scipy.sparse.csr_array(RIGHT[test]))
    files = (paths[0], "--pairs", paths[1], "--test-features", paths[2], "--test-pairs", paths[3])
    last = lines(cli("train", "sgd", *files, "--method=neighbors", "--output", tmp_path))[-1]
    maps = zip((LEFT, RIGHT), saved_maps(tmp_path), strict=True)
    found = cosines(*(side[test] @ weights.T + bias for side, (weights, bias) in maps))
    assert last["test_recall"] == pytest.approx((test[found.argmax(axis=1)] == test).mean())
    assert 0.5 < last["test_recall"] < 1
    loss = -np.diag(log_softmax(20 * found, axis=1)).mean()
    assert last["test_loss"] == pytest.approx(loss, rel=1e-3)


def views(rows, subjects):
    """Two noisy views of items that differ little within their subject."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(subjects, 8))[random.integers(subjects, size=rows)]
    items = np.c_[centres, 0.2 * random.normal(size=(rows, 12))]
    noisy = (items + 0.05 * random.normal(size=items.shape) for _ in range(2))
    return [side @ random.normal(size=(20, 20)) for side in noisy]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    left, right = views(3000, 50)
    # Loud noise makes the features' neighbours useless, so a gain must come from the embeddings.
    left = np.c_[left, 20 * gaussian(3000, 12)]
    flags = ("-k32", "--epochs=6", "--hidden=16", "--adam")
    return folder, *compare(folder, left, *flags, pairs=right)


def test_neighbours_are_recommended_where_they_raise_the_recall(compared):
    _, results, methods = compared
    assert (results["model"], results["metric"]) == ("towers", "test_recall")
    assert list(methods) == ["uniform", "neighbors", "neighbors --hard-core 0"]
    assert results["choice"].startswith("neighbors")
    assert "objective" not in results["recommendation"]
    assert results["python"][1].startswith('attach(trainer, features, method="neighbors"')
    assert "sampler.report(embeddings)" in results["python"][2]


def test_unrelated_pairs_gain_nothing(tmp_path):
    results, _ = compare(tmp_path, gaussian(500, 8), "--steps=30", pairs=gaussian(500, 8, seed=1))
    assert results["recommendation"].startswith("No gain here")


@pytest.mark.slow
def test_a_browser_draws_the_recall(compared):
    assert in_browser(compared[0]).plots() >= {"Test recall by step", "Test recall by wall time"}


def test_bad_pairs_are_named(tmp_path):
    left, right, short = save(tmp_path, left=LEFT, right=RIGHT, short=RIGHT[:-1])
    for flags, cause in [
        ((short,), "has 299 partners for 300 rows"),
        ((right, "--test-features", left), "give --test-pairs"),
        ((right, "--test-features", left, "--test-pairs", left), "has 5 columns"),
        ((right, "--model=mlp"), "excludes"),
        ((right, "--method=herded_epochs --focus"), "softmax or mlp"),
    ]:
        result = run(PROGRAM, "compare", left, "--pairs", *flags, cwd=tmp_path, check=False)
        assert_refused(result, cause)
