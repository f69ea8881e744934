"""neighbors: its groups, against distances that NumPy computes."""

import numpy as np
import pytest

import varibatch
from tests.support.data import assert_full, draw, gaussian

NEIGHBORS = {"method": "neighbors"}


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def islands(rows, size, columns=24, seed=0, spread=0.05):
    """Far-apart clusters of `size` rows each, and each row's cluster."""
    rng = np.random.default_rng(seed)
    island = rng.permutation(rows) // size
    centres = rng.normal(size=(island.max() + 1, columns))
    return (centres[island] + spread * rng.normal(size=(rows, columns))).astype(np.float32), island


def groups_of(batches, size=8):
    """One group a row, by the documented positions."""
    return batches.reshape(len(batches), size, -1).transpose(0, 2, 1).reshape(-1, size)


def purity(groups, island):
    """The share of a group's pairs that are of one island."""
    same = island[groups][:, :, None] == island[groups][:, None, :]
    size = groups.shape[1]
    return (same.sum() - groups.size) / (groups.size * (size - 1))


@pytest.fixture(scope="module")
def archipelago(make_table):
    features, island = islands(6400, 64)
    rows = np.arange(6400)
    return make_table(features, island=island, source=island % 4 // 3, pair=rows // 2)


def test_groups_are_near_and_unlike_each_other(client, archipelago):
    batches, island = draw(client, archipelago.name, 64, 100, **NEIGHBORS), archipelago["island"]
    assert sorted(batches.ravel()) == list(range(6400))
    assert purity(groups_of(batches), island) > 0.8
    assert np.mean([len(set(island[batch])) for batch in batches]) > 7.5
    shuffled = draw(client, archipelago.name, 64, 100, method="uniform")
    assert purity(groups_of(shuffled), island) < 0.02


def test_each_epoch_has_other_groups_and_any_can_be_reached(client, archipelago):
    def epoch(number):
        batches = draw(client, archipelago.name, 64, 100, start=100 * number, **NEIGHBORS)
        return set(map(frozenset, groups_of(batches)))

    assert len(epoch(0) & epoch(1)) + len(epoch(0) & epoch(10**12)) < 20


def test_without_a_hard_core_some_group_is_an_anchor_and_its_very_nearest(client, upload):
    x = unit(gaussian(256, 12))
    nearest = {frozenset(row) for row in np.argsort(-x @ x.T)[:, :8]}

    def count(hard_core):
        batches = draw(client, upload(x), 32, 80, hard_core=hard_core, **NEIGHBORS)
        return [len(nearest & set(map(frozenset, groups_of(e)))) for e in np.split(batches, 10)]

    assert min(count(0)) >= 1
    assert max(count(1)) == 0


@pytest.mark.parametrize(("copies", "noise"), [(2, 0.01), (4, 0.01), (40, 0)])
def test_the_hard_core_keeps_copies_apart(client, upload, copies, noise):
    features, original = islands(2000, copies, spread=noise)

    def share_together(**options):
        batches = draw(client, upload(features), 40, 50, **NEIGHBORS, **options)
        return purity(groups_of(batches), original)

    assert share_together() < 0.05 * share_together(hard_core=0)


@pytest.mark.parametrize(("world_size", "parts"), [(2, 1), (8, 1), (2, 4), (1, 8), (4, 2)])
def test_ranks_and_micro_batches_cut_no_group(client, archipelago, world_size, parts):
    whole = set(map(frozenset, groups_of(draw(client, archipelago.name, 64, 5, **NEIGHBORS))))
    place = {"world_size": world_size, "micro_batches": parts, "count": 5}
    for rank in range(world_size):
        for batch in client.batches(archipelago.name, 64, rank=rank, **place, **NEIGHBORS):
            for part in batch.parts:
                inside = [group for group in whole if group <= set(part.indices)]
                assert 8 * len(inside) == len(part.indices)


def test_no_rank_or_step_is_favoured_by_a_part_of_the_data(client, archipelago):
    x = unit(archipelago.features)
    batches = draw(client, archipelago.name, 64, 2000, **NEIGHBORS)
    by_rank = [x[batches[:, rank::8]].mean((0, 1)) for rank in range(8)]
    by_step = [x[batches.reshape(20, 5, -1)[:, fifth]].mean((0, 1)) for fifth in range(5)]
    # 2,000 independent groups leave about 0.02, and one part of the tree lies 0.15 or more away.
    assert np.linalg.norm(np.array(by_rank + by_step) - x.mean(0), axis=1).max() < 0.05


@pytest.mark.parametrize("k", [1, 5, 12, 30, 100, 6400])
def test_any_batch_size_gives_full_batches_and_whole_epochs(client, archipelago, k):
    batches = draw(client, archipelago.name, k, -(-6400 // k), **NEIGHBORS)
    assert_full(batches, k, 6400)
    assert len(np.unique(batches)) == 6400


def test_groups_of_uneven_size_stay_on_one_of_four_ranks(client, archipelago):
    batches = draw(client, archipelago.name, 100, 64, **NEIGHBORS)
    assert purity(groups_of(batches[:, :96]), archipelago["island"]) > 0.8  # Twelve groups.


@pytest.mark.parametrize("kernel", ["cosine", "linear"])
@pytest.mark.parametrize(
    "features",
    [np.zeros((5000, 3)), np.ones((5000, 3)), np.eye(3)[np.arange(5000) % 3], np.eye(70)[:, :60]],
    ids=["zeros", "collapsed", "three points", "orthogonal"],
)
def test_rows_without_neighbours_give_full_epochs(client, upload, features, kernel):
    name, rows = upload(features), len(features)
    for signals in None, client.upload_signals(name, features, kind="embedding"):
        batches = draw(
            client, name, 48, -(-rows // 48), kernel=kernel, signals=signals, **NEIGHBORS
        )
        assert_full(batches, 48, rows)
        assert len(np.unique(batches)) == rows


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"rows": range(0, 6400, 2)}, 0.55),
        ({"distinct": "pair"}, 0.75),
        ({"mix_by": "source", "mix": {0: 0.5, 1: 0.5}}, 0.7),
        ({"mix_by": "source", "single_source": True}, 0.8),
    ],
    ids=str,
)
def test_other_options_keep_the_groups(client, archipelago, options, least):
    batches = draw(client, archipelago.name, 64, 50, **NEIGHBORS, **options)
    assert purity(groups_of(batches), archipelago["island"]) > least


def test_rows_that_share_a_value_give_way_to_the_next_nearest(client, make_table):
    features, island = islands(2048, 64)
    features = features + islands(2048, 8, spread=0)[0] / 4
    table = make_table(features, question=islands(2048, 8)[1])
    batches = draw(client, table.name, 16, 128, distinct="question", hard_core=0, **NEIGHBORS)
    assert all(len(set(table["question"][batch])) == 16 for batch in batches)
    assert purity(groups_of(batches), island) > 0.8


@pytest.mark.parametrize("mix", [None, {"a": 0.1, "b": 0.1, "c": 0.8}])
@pytest.mark.parametrize("distinct", [[], ["pair"], ["pair", "third"]], ids=str)
def test_single_source_batches_have_their_shares_and_use_sources_up(
    client, make_table, mix, distinct
):
    source, rows = np.repeat(list("abc"), [503, 130, 47]), np.arange(680)
    table = make_table(gaussian(680, 6), source=source, pair=rows // 2, third=rows % 230)
    options = {"mix_by": "source", "mix": mix, "distinct": distinct, "single_source": True}
    batches = list(client.batches(table.name, 12, count=57 * 20, **NEIGHBORS, **options))
    drawn = np.stack([batch.indices for batch in batches])
    assert_full(drawn, 12, 680)
    assert (source[drawn] == source[drawn[:, :1]]).all()
    assert not any(batch.filled for batch in batches)
    for name in distinct:
        assert_full(table[name][drawn], 12, 680)
    for name in "abc":
        due = 57 * (mix[name] if mix else np.mean(source == name))
        steps = (source[drawn[:, 0]] == name).reshape(20, 57).sum(1)
        assert abs(steps - due).max() < 1
        assert abs(steps.mean() - due) < 0.15
        for end in range(57, len(drawn), 57):
            assert np.ptp(np.bincount(drawn[:end].ravel(), minlength=680)[source == name]) <= 1
    later = draw(client, table.name, 12, 3, start=700, **NEIGHBORS, **options)
    assert np.array_equal(later, drawn[700:703])


@pytest.mark.parametrize("columns", [16, 384, 4096])
def test_embeddings_of_any_width_keep_their_neighbours(client, make_table, columns):
    # So much noise that 48 random columns of the wider ones would hide the islands.
    embeddings, island = islands(2560, 32, columns, spread=columns**0.25 / 4)
    embeddings *= np.random.default_rng(0).lognormal(0, 10, (2560, 1))
    name = make_table(row=np.arange(2560)).name
    signals = client.upload_signals(name, embeddings, kind="embedding")
    assert (
        purity(
            groups_of(draw(client, name, 64, 40, signals=signals, hard_core=0, **NEIGHBORS)), island
        )
        > 0.7
    )
    assert purity(groups_of(draw(client, name, 64, 40, **NEIGHBORS)), island) < 0.03


def test_a_round_of_reports_regroups_its_rows_and_survives_a_restart(
    start_server, tmp_path, caplog
):
    server = start_server("--state-dir", tmp_path)
    client, (features, old), (learned, new) = (
        server.client(),
        islands(1024, 32),
        islands(1024, 32, 100, 1),
    )
    client.upload("pairs", features)
    feedback = varibatch.Feedback(client, "pairs", kind="embedding")
    feedback.report(0, np.arange(512), learned[:512])
    feedback.report(1, np.arange(512, 1024), learned[512:] * np.nan)
    feedback.flush()
    assert feedback.refused == 1
    assert "embedding is not finite" in caplog.text
    server.kill()
    server.start()
    groups = groups_of(
        draw(client, "pairs", 32, 32, signals=feedback.seal(), hard_core=0, **NEIGHBORS)
    )
    assert purity(groups[(groups < 512).all(1)], new) > 0.6
    assert purity(groups[(groups >= 512).all(1)], old) > 0.6
    assert len(groups[(groups < 512).all(1)]) == len(groups[(groups >= 512).all(1)]) == 64


@pytest.mark.parametrize("by_signals", [False, True])
def test_inspect_gives_the_distance_to_the_hardest_negative(
    client, cli, make_table, tmp_path, by_signals
):
    x = unit(islands(640, 32)[0])
    name = (make_table(row=np.arange(640)) if by_signals else make_table(x)).name
    options = {"signals": client.upload_signals(name, x, kind="embedding")} if by_signals else {}
    found = client.inspect(name, 16, batches=40, **NEIGHBORS, **options)

    def nearest(**keywords):
        points = x[draw(client, name, 16, 40, **keywords)]
        return (1 - points @ points.transpose(0, 2, 1) + 9 * np.eye(16)).min(2).mean()

    assert found.mean_nearest_distance == pytest.approx(nearest(**NEIGHBORS, **options), abs=1e-3)
    assert found.uniform_mean_nearest_distance == pytest.approx(nearest(method="uniform"), abs=1e-3)
    assert found.mean_nearest_distance < found.uniform_mean_nearest_distance / 4
    np.save(tmp_path / "x.npy", x)
    stored = cli("upload-signals", name, tmp_path / "x.npy", "--kind=embedding").stdout.strip()
    assert stored == options.get("signals", stored)
    flags = [f"--signals={stored}"] if by_signals else []
    shown = cli("inspect", name, "--batch-size=16", "--method=neighbors", "--group-size=4", *flags)
    assert "distance to the nearest" in shown.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": "pair"}, "length would sort"),
        ({"micro_batches": 16}, "group_size that divides 4, such as 4"),
        ({"group_size": 0}, "group_size"),
        ({"hard_core": -1}, "hard_core"),
        ({"single_source": True}, "needs mix_by"),
        ({"single_source": True, "mix_by": "pair"}, "64 rows of each source.*only 2"),
        ({"single_source": True, "mix_by": "source", "target_by": "pair"}, "takes no target"),
        ({"single_source": True, "mix_by": "source", "distinct": "island"}, "too frequent"),
    ],
    ids=str,
)
def test_refusals(client, archipelago, options, message):
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        draw(client, archipelago.name, 64, 1, **NEIGHBORS, **options)


def test_labels_play_no_part(client, upload):
    features, island = islands(640, 32)
    plain, labelled = upload(features), upload(features, island % 3)
    assert np.array_equal(
        *(draw(client, name, 16, 5, kernel="rbf", **NEIGHBORS) for name in (plain, labelled))
    )
    with pytest.raises(varibatch.InvalidArgumentError, match="no use for labels"):
        client.plan(labelled, 16, label_weight=0.5, **NEIGHBORS)


def test_signals_of_the_other_kind_are_refused(client, archipelago):
    name, wide = archipelago.name, gaussian(6400, 49)
    with pytest.raises(varibatch.InvalidArgumentError, match="kind 'embedding'"):
        client.plan(name, 64, signals=client.upload_signals(name, wide), **NEIGHBORS)
    embeddings = client.upload_signals(name, wide, kind="embedding")
    with pytest.raises(varibatch.InvalidArgumentError, match="use neighbors"):
        client.plan(name, 64, signals=embeddings)
    feedback = varibatch.Feedback(client, name, signals=embeddings)
    feedback.report(0, [0], wide[:1])
    feedback.flush()
    assert feedback.refused == 1
    with pytest.raises(varibatch.InvalidArgumentError, match="kind is 'logits'"):
        client.upload_signals(name, wide, kind="logits")
