"""The Python client's arguments and uploads."""

import pickle
import tracemalloc

import numpy as np
import pytest

import varibatch
from tests.support.data import clusters, draw, gaussian

PIXELS = np.random.default_rng(0).integers(100, size=(30, 6))


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(*clusters())


def content_id(client, features, labels=None):
    return client.upload("python-content", features, labels).content_id


def test_a_dataset_can_be_uploaded_listed_described_and_deleted(client):
    info = client.upload("pets", gaussian(3, 2), ["dog", "cat", "dog"])
    assert (info.rows, info.columns, info.classes) == (3, 2, {"cat": 1, "dog": 2})
    assert client.describe("pets") == info
    assert "pets" in [listed.name for listed in client.datasets()]
    client.delete("pets")
    with pytest.raises(varibatch.NotFoundError, match="pets") as failure:
        client.describe("pets")
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (type(copy), copy.reason) == (varibatch.NotFoundError, "DATASET_NOT_FOUND")


def test_the_server_loads_a_file_under_its_data_root(client, start_server, tmp_path):
    np.save(tmp_path / "x.npy", PIXELS)
    loaded = start_server("--data-root", tmp_path).client().load("x", "x.npy")
    assert loaded.content_id == content_id(client, PIXELS)


@pytest.mark.parametrize(
    "features",
    [
        *(PIXELS.astype(dtype) for dtype in ("f2", ">f4", "f8", "longdouble", "u1", "object")),
        np.asfortranarray(PIXELS),
        np.repeat(PIXELS, 2, axis=1)[:, ::2],
        PIXELS.reshape(30, 2, 3),
        PIXELS.tolist(),
    ],
)
def test_every_form_of_a_matrix_is_the_same_dataset(client, features):
    assert content_id(client, features) == content_id(client, PIXELS.astype(np.float32))


@pytest.mark.parametrize("form", ["u1", "f4", "U", "S", "O"])
def test_every_form_of_the_labels_is_the_same_dataset(client, form):
    labels = np.arange(30) % 12
    assert content_id(client, PIXELS, labels.astype(form)) == content_id(client, PIXELS, labels)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (np.zeros((0, 3)), None, r"shape \(0, 3\)"),
        ([[1, 2], [3]], None, "do not form an array"),
        ([["a", "b"]], None, "real numbers"),
        (np.array([[1, "a"]], object), None, "real numbers"),
        (np.ones((2, 2), complex), None, "real numbers"),
        (np.ma.masked_equal([[1, 2]], 2), None, "masked"),
        ([[0, 0], [0, 0], [0, 1e300]], None, "row 2.*column 1"),
        (PIXELS, np.zeros(29), "one label for each row"),
        (PIXELS[:2], [0, 0.5], "row 1 is 0.5"),
        (PIXELS[:2], [0, np.nan], "row 1 .* is missing"),
        (PIXELS[:2], ["a", None], "row 1 .* is missing"),
        (PIXELS[:2], ["a", np.nan], "row 1 .* is missing"),
    ],
)
def test_bad_data_is_refused_and_the_old_dataset_stays(client, features, labels, message):
    kept = client.upload("python-kept", PIXELS)
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        client.upload("python-kept", features, labels)
    assert client.describe("python-kept") == kept


@pytest.mark.parametrize("shape", [(400_000, 20), (16, 500_000)])
def test_an_upload_far_above_the_message_limit_makes_no_full_copy(client, tmp_path, shape):
    np.save(tmp_path / "x.npy", gaussian(*shape).astype(np.float16))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    info = client.upload("python-large", mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (info.rows, info.columns) == shape
    assert peak < mapped.nbytes
    client.delete("python-large")


def test_a_progress_bar_shows_only_when_asked_for_or_watched(client, capsys):
    client.upload("python-content", PIXELS)
    assert capsys.readouterr().err == ""
    client.upload("python-content", PIXELS, progress=True)
    assert "uploading [" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dpp"}, "use one of uniform, poisson_disk, kdpp"),
        ({"kernel": "gauss"}, "cosine, linear, rbf"),
        ({"target": "even"}, "data, balanced, flat"),
        ({"weights": np.ones(3)}, "none, unbiased, quadrature"),
        ({"metod": "kdpp"}, "unknown keyword 'metod'"),
        ({"radius": 0.5}, "radius does not apply to herded_epochs; it is for poisson_disk"),
        ({"flat_bandwidth": 1}, 'needs target="flat"'),
        ({"seed": -1}, "seed cannot be -1"),
        ({"start": 1.5}, "cannot be 1.5"),
        ({"count": -1}, "count"),
    ],
)
def test_a_wrong_option_is_named(client, dataset, options, message):
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        client.batches(dataset, 10, **options)


def test_the_plan_holds_the_resolved_keywords(client, dataset):
    plan = client.plan(dataset, np.int64(10), method="poisson_disk", target="flat", seed=2**64 - 1)
    assert (plan.rows, plan.steps_per_epoch) == (500, 50)
    assert plan.options["kernel"] == "cosine"
    assert plan.options["seed"] == 2**64 - 1
    assert plan.options["radius"] > 0
    assert plan.options["flat_bandwidth"] > 0
    assert client.plan(dataset, 10).options["method"] == "herded_epochs"


def test_a_closed_stream_ends(client, dataset):
    with client.batches(dataset, 10, start=3) as stream:
        assert next(stream).step == 3
    assert list(stream) == []


def test_a_client_works_after_pickling_or_closing(server, client, dataset):
    copy = pickle.loads(pickle.dumps(client))
    expected = draw(copy, dataset, 10, 3)
    copy.close()
    assert (draw(copy, dataset, 10, 3) == expected).all()


def test_the_address_comes_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("VARIBATCH_SERVER", server.address)
    assert varibatch.Client().server == server.address
    with pytest.raises(varibatch.InvalidArgumentError, match="HOST:PORT"):
        varibatch.Client(f"http://{server.address}")
