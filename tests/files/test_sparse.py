"""Sparse matrices: exact while modest, projected beyond, and never dense when large."""

import gzip
import sys

import numpy as np
import pytest
import scipy.sparse

import varibatch
from tests.support import protocol
from tests.support.cli import PROGRAM, cli_at, lines
from tests.support.data import METHODS, assert_full, draw
from tests.support.server import run
from tests.support.words import cosines, documents, svmlight


@pytest.fixture(scope="module")
def large():
    """Just too large to be made dense, with its first and last word in use."""
    counts, topics = documents(700, 100_000, topics=4)
    corners = scipy.sparse.coo_array(([1, 1], ([0, 0], [0, 99_999])), counts.shape)
    return (counts + corners).tocsr(), topics


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_a_modest_matrix_is_its_dense_form(client, features, labels, form):
    features[features < 0.5] = 0
    features[3] = 0
    sparse = client.upload("sparse", scipy.sparse.coo_array(features).asformat(form), labels)
    assert sparse.content_id == client.upload("dense", features, labels).content_id
    assert sparse.projected_columns == 0


def test_entries_may_be_unsorted_repeated_or_zero(reader, tmp_path):
    matrix = scipy.sparse.csr_array(([1, 2, 4, 0, 5], [2, 0, 2, 1, 1], [0, 4, 4, 5]), (3, 3))
    scipy.sparse.save_npz(tmp_path / "a.npz", matrix)
    reader.expect(tmp_path / "a.npz", [[2, 0, 5], [0, 0, 0], [0, 5, 0]])
    reader.expect(tmp_path / "a.npz", matrix)
    assert matrix.indices.tolist() == [2, 0, 2, 1, 1]


def test_svmlight(reader, text):
    features = [[0, 0, 0], [1.5, 0, -2], [0, 1e3, 0]]
    content = "# made by hand\n-1\n+1 qid:4 3:-2 1:1.5 # a note: 7:7\r\n\n-1\t2:1e3 \n"
    assert "the query ids" in reader.expect(text(content, "a"), features, [-1, 1, -1])
    reader.expect(text(gzip.compress(content.encode()), "a.gz"), features, drop_columns="label")
    reader.expect(text("1 0:1\n2 1:2\n"), [[1, 0], [0, 2]], [1, 2])
    for first, second, why in ("0", "0", "all the same"), ("1,2", "", "one"), ("0.5", "1", "one"):
        assert why in reader.expect(text(f"{first} 1:1\n{second} 2:2\n"), [[1, 0], [0, 2]])
    for entry in "2:x", "2", "-2:1", "2:nan":
        reader.refuse(text(f"1 1:1\n\n2 {entry}\n"), "row 1 (counting from 0; line 3)", entry)


def test_svmlight_counts_columns_as_its_comment_says(reader, text):
    comment = "# Column indices are {}-based\n#\n# Counts\n".format
    reader.expect(text(comment("zero") + "1 1:5\n2 2:6\n"), [[0, 5, 0], [0, 0, 6]], [1, 2])
    reader.expect(text(comment("one") + "1 1:5\n2 2:6\n"), [[5, 0], [0, 6]], [1, 2])
    reader.refuse(text(comment("one") + "1 0:5\n"), "has a column 0")
    reader.refuse(text(comment("one") + "1 1:5\n" + comment("zero")), "unlike the rows before")


def test_svmlight_shards_settle_their_shape_together(reader, text, tmp_path):
    text("1 1:5\n", "0.svm")
    text("2 0:6 2:7\n", "1.svm")
    reader.expect(tmp_path, [[0, 5, 0], [6, 0, 7]], [1, 2])


def test_bad_sparse_data_is_named(reader, tmp_path):
    path = tmp_path / "a.npz"
    matrix = scipy.sparse.csr_array([[0, 1], [np.nan, 0]])
    scipy.sparse.save_npz(path, matrix)
    reader.refuse(path, "row 1, column 0", "NaN")
    with pytest.raises(varibatch.InvalidArgumentError, match="row 1, column 0"):
        reader.client.upload("bad", matrix)
    scipy.sparse.save_npz(path, matrix.todia())
    reader.refuse(path, "'dia'", "tocsr")
    good = {
        "format": b"csr",
        "shape": (2, 2),
        "data": [1, 1],
        "indices": [0, 1],
        "indptr": [0, 1, 2],
    }
    for name, wrong in ("indices", [0, 2]), ("indptr", [0, 2, 1]), ("indptr", [0, 1, 3]):
        np.savez(path, **good | {name: wrong})
        reader.refuse(path, f"'{name}'")


@pytest.mark.parametrize(
    ("columns", "row_entries", "cause"),
    [
        ([0, 3], [1, 1], "column 3"),
        ([0], [1, 1], "entry_columns"),
        ([0, 1, 2], [1, 1], "entry_columns"),
        ([0, 1], [2], "row_entries"),
        ([0, 1], [1, 0], "row_entries"),
        ([0, 1], [3, -1], "row_entries"),
        ([0, 1], [1, 1, 0], "row_entries"),
    ],
)
def test_an_upload_must_fit_its_header(server, columns, row_entries, cause):
    fields = {"entry_columns": np.int32(columns).tobytes(), "row_entries": row_entries}
    messages = [
        protocol.header("bad", 2, 3, sparse_entries=2),
        protocol.chunk(np.ones(2), **fields),
    ]
    with protocol.connect(server) as channel:
        assert cause in protocol.upload(channel, messages).exception().details()


def test_the_client_never_imports_scipy(server):
    upload = f"varibatch.Client({server.address!r}).upload('plain', [[1, 2]])"
    run(sys.executable, "-c", f"import sys, varibatch; {upload}; assert 'scipy' not in sys.modules")


def test_a_large_matrix_is_the_same_by_every_path(start_server, tmp_path, text, large):
    counts, topics = large
    scipy.sparse.save_npz(tmp_path / "counts.npz", counts.tocsc())
    np.save(tmp_path / "topics.npy", topics)
    files = [tmp_path / "counts.npz", "--labels", tmp_path / "topics.npy"]
    server = start_server("--dataset", *files, "--state-dir", tmp_path / "state")
    assert "100000 columns, sparse, projected to 512" in server.log
    assert "100000 projected to 512" in cli_at(server, "upload", "npz", *files).stdout
    cli_at(server, "upload", "svmlight", text(svmlight(counts, topics), "a.svm"))
    server.client().upload("python", counts, topics)
    server.kill()
    server.start()
    infos = server.client().datasets()
    assert len(infos) == 4
    assert len({info.content_id for info in infos}) == 1
    assert {(info.columns, info.projected_columns) for info in infos} == {(100_000, 512)}


def test_the_projection_never_changes(client):
    matrix = scipy.sparse.csr_array(([1, 2, 3], ([0, 0, 1], [0, 7, 2**21])))
    assert client.upload("pinned", matrix).content_id == "62c10094309c7a53f9756899b8d2549a"


def test_the_projection_keeps_cosines_within_its_bound(client, large):
    exact, seen = cosines(client, large[0].astype(float), 30)
    errors = seen - exact
    assert 0.02 < errors.std() < np.sqrt(2 / 512)
    assert abs(errors.mean()) < 0.01
    assert np.corrcoef(seen.ravel(), exact.ravel())[0, 1] > 0.85


def test_what_a_projection_cannot_do_is_refused(reader, tmp_path, large):
    client = reader.client
    client.upload("words", large[0])
    client.upload("few", large[0][:5])
    with pytest.raises(varibatch.InvalidArgumentError, match="takes no points"):
        client.mean_embedding("words", points=np.ones((1, 100_000)))
    with pytest.raises(varibatch.InvalidArgumentError, match="as one matrix"):
        client.test_mmd("words", "few")
    scipy.sparse.save_npz(tmp_path / "a.npz", large[0])
    reader.refuse(tmp_path / "a.npz", "--standardize", standardize=True)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_samples_a_projection(client, large, method):
    client.upload("words", large[0])
    assert_full(draw(client, "words", 10, 3, method=method), 10, 700)


def test_trainers_see_the_true_columns(cli, tmp_path, text, large):
    counts, topics = large
    train = text(svmlight(counts, topics), "train.svm")
    # It has a word beyond the training file's last, and is small enough to be made dense.
    test = text(svmlight(counts[1:50], topics[1:50]) + f"{topics[0]} 100007:1\n", "test.svm")
    flags = [train, "--test-features", test, "--steps=30", "-k20", "--output", tmp_path]
    result = cli("train", "sgd", *flags)
    assert "1 value outside the training columns" in result.stderr
    assert lines(result)[-1]["test_accuracy"] > 0.9
    cli("train", "svi", *flags, "--topics=8")
    learned = np.load(tmp_path / "topics.npy")
    assert learned.shape == (8, 100_000)
    commonest = {counts[topics == topic].sum(axis=0).argmax() for topic in range(4)}
    assert commonest <= set(np.argsort(-learned)[:, :3].ravel())


def test_a_hundred_thousand_documents_and_words_stay_sparse(start_server, tmp_path):
    """Dense, they would be 40 GB."""
    counts, _ = documents(100_000, 100_000, length=20)
    scipy.sparse.save_npz(tmp_path / "counts.npz", counts, compressed=False)
    server = start_server("--max-memory", "1GiB")
    flags = ["--method=poisson_disk", "--steps=10", "--holdout=0.01"]
    # Not by preexec_fn, since gRPC's threads do not survive Python's fork.
    capped = [
        "bash",
        "-c",
        f'ulimit -d {2**21} && exec "$@"',
        "-",
        PROGRAM,
        "--server",
        server.address,
    ]
    result = run(*capped, "train", "svi", tmp_path / "counts.npz", *flags)
    assert lines(result)[-1]["test_perplexity"] < 50_000
    assert server.memory("VmHWM") < 1e9
