"""Facility location on more rows than it compares at once, and what chosen rows stand for."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import varibatch
from tests.support import reference
from tests.support.cli import PROGRAM, assert_refused, save
from tests.support.data import clusters, gaussian
from tests.support.server import run

FEATURES = clusters((100,) * 150, columns=8, spread=0.3)[0]


@pytest.fixture(scope="module")
def pool(upload):
    return upload(FEATURES)


def coverage_of(rows, weights=None):
    nearest = cdist(FEATURES, FEATURES[rows], "sqeuclidean").min(1)
    return np.average(np.exp(-nearest / 2), weights=weights)


def textbook(weights, count):
    """Among a tenth of the rows as candidates, and with all of them to be covered."""
    similar = np.exp(-cdist(FEATURES[::10], FEATURES, "sqeuclidean") / 2).astype(np.float32)
    covered, rows = np.zeros(len(FEATURES), np.float32), []
    for _ in range(count):
        rows.append((np.maximum(similar, covered) @ weights.astype(np.float32)).argmax())
        covered = np.maximum(covered, similar[rows[-1]])
    return 10 * np.array(rows)


@pytest.mark.parametrize("is_even", [True, False])
def test_it_covers_a_target_nearly_as_well_as_the_whole_objective_would(client, pool, is_even):
    weights = np.where(is_even | (FEATURES[:, 0] > 0), 1, 0.1)
    best = coverage_of(textbook(weights, 100), weights)
    ours = client.select(pool, 100, bandwidth=1, target=None if is_even else weights)
    drawn = np.random.default_rng(0).choice(len(FEATURES), 100, False, weights / weights.sum())
    assert coverage_of(ours, weights) > 0.96 * best > 1.05 * coverage_of(drawn, weights)


@pytest.mark.parametrize("kernel", ["linear", "cosine"])
def test_other_kernels_go_by_their_distances(client, upload, kernel):
    features = gaussian(80, 20) + 3
    gram = reference.kernel_matrix(features, None, kernel=kernel)
    rows = client.select(upload(features), 12, kernel=kernel).tolist()
    nearness = gram - np.diag(gram) / 2
    for count in range(12):
        # Two rows that would cover only each other tie.
        best = rows[:count] + reference.greedy("coverage", gram, 1, rows[:count])
        ours, most = (nearness[:, each].max(1).mean() for each in (rows[: count + 1], best))
        assert ours == pytest.approx(most, rel=1e-6)


def test_going_on_equals_one_longer_run_across_samples_and_cells(client, pool, start_server):
    chosen = []
    for count in 63, 1, 200, 436:
        chosen += client.select(pool, count, given=chosen).tolist()
    alone = start_server("--threads", 1).client()
    alone.upload("pool", FEATURES)
    assert chosen == alone.select("pool", 700).tolist()


@pytest.mark.parametrize(("noise", "columns"), [(0, 16), (0.01, 16), (0.01, 200)])
def test_no_near_copy_is_picked_twice(client, upload, noise, columns):
    original = np.concatenate([np.arange(10_000), np.arange(10_000) % 50])
    features = gaussian(10_000, columns)[original] + noise * gaussian(20_000, columns, seed=1)
    name = upload(features)
    assert len(set(original[client.select(name, 600)])) == 600
    assert len(set(original[client.select(name, 600, method="herding")])) < 600


def test_rare_categories_outside_the_leading_axes_are_each_found(client, upload):
    category = np.repeat(np.arange(160), [100] * 80 + [25] * 80)
    features = np.eye(160)[category] + 0.005 * gaussian(len(category), 160)
    assert len(set(category[client.select(upload(features), 160)])) >= 155


def test_a_few_rows_among_many_copies_are_found(client, upload):
    original = np.concatenate([np.arange(50_000) % 3, np.arange(3, 20)])
    chosen = client.select(upload(gaussian(20, 8)[original]), 20)
    assert sorted(original[chosen]) == list(range(20))


@pytest.mark.parametrize("method", ["coverage", "dpp_map"])
def test_each_row_is_told_its_nearest(client, pool, method):
    split, given = np.arange(100, len(FEATURES)), [5, 200]
    rows, counts, nearest = client.select(
        pool, 30, method=method, rows=split, given=given, nearest=True
    )
    centres = np.array([*given, *rows])
    assert np.array_equal(
        nearest[split], centres[cdist(FEATURES[split], FEATURES[centres]).argmin(1)]
    )
    assert nearest[:100].tolist() == [5 if row == 5 else -1 for row in range(100)]
    assert counts.tolist() == [(nearest == row).sum() for row in rows]


def test_the_nearest_of_many_rows_come_whole(client, upload):
    features = gaussian(600_000, 1)
    rows, counts, nearest = client.select(upload(features), 2, nearest=True)
    assert (len(nearest), counts.sum(), set(nearest)) == (600_000, 600_000, set(rows))


def test_it_makes_no_batches(client, pool):
    with pytest.raises(varibatch.InvalidArgumentError, match="call select"):
        client.plan(pool, 10, method="coverage")


def test_the_commands_take_a_file_with_no_server(client, pool, tmp_path):
    [path] = save(tmp_path, pool=FEATURES)
    flags = "--count=20", "--counts", "--nearest=nearest.npy"
    lines = run(PROGRAM, "select", path, *flags, cwd=tmp_path).stdout.splitlines()
    rows, counts, nearest = client.select(pool, 20, nearest=True)
    assert lines == [f"{row} {count}" for row, count in zip(rows, counts, strict=True)]
    assert np.array_equal(np.load(tmp_path / "nearest.npy"), nearest)
    inspected = run(PROGRAM, "inspect", "pool.npy", "-k10", "--standardize", cwd=tmp_path)
    assert "mean MMD" in inspected.stdout
    assert_refused(run(PROGRAM, "select", "absent.npy", "--count=1", check=False), "absent.npy")


def test_a_dataset_s_name_is_no_file(cli, client, pool, tmp_path):
    (tmp_path / pool).mkdir()
    assert int(cli("select", pool, "--count=1", cwd=tmp_path).stdout) == client.select(pool, 1)[0]
    assert_refused(cli("select", pool, "--count=1", "--standardize", check=False), "for a file")
