"""The trainers, against NumPy on the same batches."""

import json
import os
import pty
import signal

import numpy as np
import pandas as pd
import pytest
from scipy.special import digamma, log_softmax, softmax

import varibatch
from tests.support.cli import assert_refused, lines, save, start
from tests.support.data import clusters

FEATURES, LABELS = clusters(spread=1.5)
# The trainers' own units: centred, with a mean squared norm of 16.
MEAN = FEATURES.mean(axis=0, dtype=np.float64)
SCALE = np.sqrt(16 / FEATURES.var(axis=0, dtype=np.float64).sum())
STANDARD = (FEATURES - MEAN) * SCALE
UNEVEN = {"method": "kdpp", "weights": "unbiased"}
UNEVEN_FLAGS = ("--method=kdpp", "--weights=unbiased", "-k8")


@pytest.fixture
def files(tmp_path):
    features, labels = save(tmp_path, features=FEATURES, labels=LABELS)
    return features, "--labels", labels


def load(folder, *names):
    return [np.load(folder / f"{name}.npy").astype(np.float64) for name in names]


def standard_layer(folder, prefix=""):
    weights, bias = load(folder, f"{prefix}weights", f"{prefix}bias")
    return [weights / SCALE, bias + weights @ MEAN]


def output_errors(logits, batch):
    errors = softmax(logits, axis=1) - np.eye(3)[LABELS[batch.indices]]
    return errors * batch.weights[:, None] / len(errors)


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ("constant", lambda step: 1),
        ("linear", lambda step: 1 - step / 40),
        ("cosine", lambda step: (1 + np.cos(np.pi * step / 40)) / 2),
        ("power", lambda step: (1 + step / 16) ** -0.7),
    ],
)
def test_softmax_follows_the_weighted_gradient(
    cli, client, upload, files, tmp_path, schedule, factor
):
    name = upload(FEATURES, LABELS)
    optimiser = ("--steps=40", "--learning-rate=0.3", "--momentum=0.8", f"--schedule={schedule}")
    result = cli("train", "sgd", *files, *UNEVEN_FLAGS, *optimiser, "--output", tmp_path)
    inputs = np.c_[STANDARD, np.ones(len(STANDARD))]
    parameters = velocity = np.zeros((3, inputs.shape[1]))
    for batch in client.batches(name, 8, count=40, **UNEVEN):
        assert batch.weights.std() > 0.01
        rows = inputs[batch.indices]
        velocity = 0.8 * velocity + 0.2 * output_errors(rows @ parameters.T, batch).T @ rows
        parameters = parameters - 0.3 * factor(batch.step) * velocity
    assert np.c_[*standard_layer(tmp_path)] == pytest.approx(parameters, abs=1e-4)
    assert [line["step"] for line in lines(result)] == list(range(4, 41, 4))


def test_adam_follows_its_paper(cli, client, upload, files, tmp_path):
    optimiser = ("--adam", "--steps=40", "--schedule=constant")
    cli("train", "sgd", *files, *UNEVEN_FLAGS, *optimiser, "--output", tmp_path)
    inputs = np.c_[STANDARD, np.ones(len(STANDARD))]
    parameters = first = second = np.zeros((3, inputs.shape[1]))
    for t, batch in enumerate(client.batches(upload(FEATURES, LABELS), 8, count=40, **UNEVEN), 1):
        rows = inputs[batch.indices]
        gradient = output_errors(rows @ parameters.T, batch).T @ rows
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        step = first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        parameters = parameters - 0.01 * step
    assert np.c_[*standard_layer(tmp_path)] == pytest.approx(parameters, abs=1e-4)


@pytest.mark.parametrize("served", [False, True])
def test_rows_and_attributes_choose_what_is_trained_on(cli, client, tmp_path, served):
    source = np.where(np.arange(500) % 4 == 0, "code", "web")
    attributes = {"source": source, "id": np.arange(500), "score": np.linspace(0, 1, 500)}
    table = pd.DataFrame(FEATURES).rename(columns="x{}".format).assign(y=LABELS, **attributes)
    table.to_parquet(tmp_path / "table.parquet")
    rows = np.r_[300:450, 20:120]
    given = ("train", "sgd", tmp_path / "table.parquet", "--label-column=y", "--columns=x*")
    flags = (
        "--rows=300:450,20:120",
        "--mix-by=source",
        "--mix=code=0.5,web=0.5",
        "--method=uniform",
    )
    flags += ("-k20", "--steps=1", "--learning-rate=1", "--output", tmp_path)
    options = {"method": "uniform", "mix_by": "source", "mix": {"code": 0.5, "web": 0.5}}
    rows.sort()
    if served:
        client.upload("whole", FEATURES, LABELS, attributes=attributes)
        flags += ("--dataset=whole",)
        assert_refused(cli(*given, *flags, check=False), "with --attributes id,score,source")
        drawn = next(client.batches("whole", 20, count=1, rows=rows, **options)).indices
    else:
        some = {name: values[rows] for name, values in attributes.items()}
        client.upload("some", FEATURES[rows], LABELS[rows], attributes=some)
        drawn = rows[next(client.batches("some", 20, count=1, **options)).indices]
    cli(*given, *flags, "--attributes=id,score,source")
    centred = FEATURES[drawn] - FEATURES[rows].mean(axis=0)
    expected = (
        (np.eye(3)[LABELS[drawn]] - 1 / 3).T @ centred * 16 / FEATURES[rows].var(axis=0).sum()
    )
    assert load(tmp_path, "weights")[0] == pytest.approx(expected / 20, abs=1e-5)


# At so low a rate the model hardly moves, so its signals are known to the last bit, and with them
# the batches.
STILL_ERRORS = np.float32(1) / np.float32(3) - np.eye(3, dtype=np.float32)[LABELS]


@pytest.fixture
def train_still(cli, files, tmp_path):
    """train_still(*flags) gives the weights of such a model, over its rate."""

    def train(*flags):
        optimiser = ("--learning-rate=1e-12", "--schedule=constant")
        cli("train", "sgd", *files, "-k50", *flags, *optimiser, "--output", tmp_path)
        return standard_layer(tmp_path)[0] / 1e-12

    return train


def test_feedback_herds_each_epoch_on_the_signals_of_the_one_before(
    cli, upload, train_still, tmp_path
):
    errors = STILL_ERRORS
    name = upload(FEATURES, LABELS)
    [path] = save(tmp_path, signals=errors)
    signals = cli("upload-signals", name, path).stdout.strip()
    sample = ("sample", name, "-k50", "--start=10", "--count=3")
    fed, plain = (
        np.ravel([line["indices"] for line in lines(cli(*sample, *flags))])
        for flags in (["--signals", signals], [])
    )
    moved = train_still("--feedback", "--epochs=1.3") - train_still("--feedback", "--epochs=1")
    assert moved == pytest.approx(-errors[fed].T @ STANDARD[fed] / 50, abs=1e-3)
    assert moved != pytest.approx(-errors[plain].T @ STANDARD[plain] / 50, abs=1e-3)


def test_focus_feeds_back_by_itself(client, upload, train_still):
    errors = STILL_ERRORS
    name = upload(FEATURES, LABELS)
    # The round of steps 12 to 14 is sealed three steps ahead.
    feedback = varibatch.Feedback(client, name)
    for batch in client.batches(name, 50, count=9, focus=True):
        feedback.report(batch.step, batch.indices, errors[batch.indices])
    signals = feedback.seal()
    batches = client.batches(name, 50, start=12, count=3, focus=True, signals=signals)
    expected = sum(-(b.weights * errors[b.indices].T) @ STANDARD[b.indices] / 50 for b in batches)
    moved = train_still("--focus", "--steps=15") - train_still("--focus", "--steps=12")
    assert moved == pytest.approx(expected, abs=1e-3)


def test_uncentered_features_keep_their_mean(cli, files, tmp_path):
    one_step = ("-k500", "--steps=1", "--method=uniform", "--learning-rate=1")
    cli("train", "sgd", *files, *one_step, "--uncentered", "--output", tmp_path)
    squared_scale = 16 / (FEATURES**2).sum(axis=1).mean()
    expected = squared_scale * (np.eye(3)[LABELS] - 1 / 3).T @ FEATURES / 500
    assert load(tmp_path, "weights")[0] == pytest.approx(expected, abs=1e-5)


def test_the_network_follows_the_weighted_gradient(cli, client, upload, files, tmp_path):
    def train(*flags):
        model = ("--model=mlp", "--hidden=37", "--schedule=constant", f"--output={tmp_path}")
        cli("train", "sgd", *files, *UNEVEN_FLAGS, *model, *flags)
        return [*standard_layer(tmp_path, "hidden_"), *load(tmp_path, "weights", "bias")]

    parameters = train("--steps=1", "--learning-rate=1e-12")
    for batch in client.batches(upload(FEATURES, LABELS), 8, count=10, **UNEVEN):
        first, first_bias, second, second_bias = parameters
        rows = STANDARD[batch.indices]
        hidden = np.maximum(rows @ first.T + first_bias, 0)
        errors = output_errors(hidden @ second.T + second_bias, batch)
        passed = errors @ second * (hidden > 0)
        gradients = [passed.T @ rows, passed.sum(axis=0), errors.T @ hidden, errors.sum(axis=0)]
        parameters = [
            value - 0.2 * gradient for value, gradient in zip(parameters, gradients, strict=True)
        ]
    for trained, expected in zip(
        train("--steps=10", "--learning-rate=0.2"), parameters, strict=True
    ):
        assert trained == pytest.approx(expected, abs=1e-4)


def test_metrics_are_those_of_the_saved_model(cli, tmp_path):
    names = np.array(["ant", "bee", "cat"])
    raw = 1e4 * FEATURES + 5e4
    # Without the first class, the test file numbers its classes differently.
    test, truth = raw[LABELS > 0], LABELS[LABELS > 0]
    paths = save(tmp_path, a=raw, b=names[LABELS], c=test, d=names[truth])
    given = (paths[0], "--labels", paths[1], "--test-features", paths[2], "--test-labels", paths[3])
    last = lines(cli("train", "sgd", *given, "--output", tmp_path))[-1]
    weights, bias = load(tmp_path, "weights", "bias")
    logits = test @ weights.T + bias
    right = logits.argmax(axis=1) == truth
    loss = -log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()
    assert last["test_loss"] == pytest.approx(loss, rel=1e-3)
    assert last["test_accuracy"] == pytest.approx(right.mean())
    assert last["test_accuracy"] > 0.8
    recalls = [right[truth == c].mean() for c in (1, 2)]
    assert last["test_balanced_accuracy"] == pytest.approx(np.mean(recalls))
    assert json.loads((tmp_path / "model.json").read_text())["classes"] == names.tolist()


def test_kmeans_reports_the_variance_that_its_centres_leave(cli, tmp_path):
    [path] = save(tmp_path, features=FEATURES)
    flags = ("--model=kmeans", "--clusters=3", "--learning-rate=2", "--steps=1500")
    result = cli("train", "sgd", path, *flags, "--output", tmp_path)
    [centers] = load(tmp_path, "centers")
    squared = ((FEATURES[:, None] - centers) ** 2).sum(axis=2)
    left = squared.min(axis=1).mean() / FEATURES.var(axis=0).sum()
    assert lines(result)[-1]["train_loss"] == pytest.approx(left, rel=1e-4)
    means = [FEATURES[squared.argmin(axis=1) == c].mean(axis=0) for c in range(3)]
    assert centers == pytest.approx(np.array(means), abs=0.15)


def two_topic_documents():
    topics = np.repeat(np.eye(2), 10, axis=1) / 10
    return np.random.default_rng(0).multinomial(60, topics[np.arange(400) % 2])


def test_svi_follows_the_weighted_natural_gradient(cli, client, upload, tmp_path):
    documents = two_topic_documents()
    [path] = save(tmp_path, documents=documents)

    def train(steps):
        model = ("--topics=2", "--holdout=0", "--schedule=constant", f"--output={tmp_path}")
        cli("train", "svi", path, *UNEVEN_FLAGS, *model, f"--steps={steps}")
        return load(tmp_path, "topics")[0]

    before = train(5)
    [batch] = client.batches(upload(documents), 8, start=5, count=1, **UNEVEN)
    factors = np.exp(digamma(before) - digamma(before.sum(axis=1, keepdims=True)))
    expected_counts = np.zeros_like(before)
    for counts, weight in zip(documents[batch.indices], batch.weights, strict=True):
        gamma = np.ones(2)
        for _ in range(100):
            shares = np.exp(digamma(gamma))[:, None] * factors
            assigned = counts * shares / shares.sum(axis=0)
            gamma = 0.1 + assigned.sum(axis=1)
        expected_counts += weight * assigned
    expected = 0.5 * before + 0.5 * (0.05 + 400 / 8 * expected_counts)
    assert train(6) == pytest.approx(expected, rel=1e-3, abs=0.05)


def test_svi_reaches_the_true_perplexity_and_names_the_words(cli, tmp_path):
    [path] = save(tmp_path, documents=two_topic_documents())
    words = [f"{theme}{i}" for theme in "ab" for i in range(10)]
    (tmp_path / "words").write_text("\r\n".join(words) + "\r\n\r\n", encoding="utf-8-sig")
    last = lines(cli("train", "svi", path, "--topics=2", "--vocabulary", tmp_path / "words"))[-1]
    assert last["test_perplexity"] == pytest.approx(10, rel=0.02)
    assert sorted(map(sorted, last["top_words"])) == [words[:10], words[10:]]


def test_bad_input_is_named(cli, upload, files, tmp_path):
    def train(*arguments):
        return cli("train", *arguments, check=False)

    narrow, unknown = save(tmp_path, narrow=FEATURES[:, :3], unknown=LABELS + 1)
    assert_refused(train("sgd", files[0]), "--labels")
    assert_refused(train("svi", files[0]), "word counts")
    assert_refused(train("sgd", *files, "--test-features", narrow), "3 columns")
    assert_refused(train("sgd", *files, "--test-features", files[0]), "--test-labels")
    other_classes = ("--test-features", files[0], "--test-labels", unknown)
    assert_refused(train("sgd", *files, *other_classes), "label '3'")
    assert_refused(train("sgd", *files, "--method=kdpp", "--feedback"), "herded_epochs")
    assert_refused(train("sgd", *files, "--momentum=nan"), "--momentum")
    assert_refused(train("sgd", *files, "--model=mlp", "--learning-rate=1e9"), "diverged")
    assert_refused(train("svi", files[0], "--adam"), "leave --adam out")
    assert_refused(train("sgd", *files, "--rows=0:501"), "from 0 to 499")
    assert_refused(train("sgd", *files, "--rows=0:50,7"), "each once")
    reordered = upload(FEATURES[::-1], LABELS[::-1])
    assert_refused(train("sgd", *files, "--dataset", reordered), "same features and labels")


def test_an_interrupted_trainer_shows_progress_and_removes_its_upload(start_server, files):
    server = start_server()
    screen, terminal = pty.openpty()
    command = ("train", "sgd", *files, "--steps=100000000", "--server", server.address)
    with server.client() as client, start(*command, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"% training" not in shown:
            shown += os.read(screen, 4096)
        during = client.datasets()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 128 + signal.SIGINT
        assert (len(during), len(client.datasets())) == (1, 0)
    os.close(screen)
