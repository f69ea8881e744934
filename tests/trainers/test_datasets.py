"""Hugging Face datasets and scikit-learn's svmlight files, as those libraries make them."""

import datasets
import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import varibatch
from tests.support.data import gaussian

X, LABELS = gaussian(30, 6), np.arange(30) % 3


def corpus():
    columns = {"text": ["a b"] * 30, "tokens": np.arange(30) % 7 + 5, "v": X, "label": LABELS}
    return datasets.Dataset.from_dict(columns)


def test_a_dataset_is_uploaded_in_the_order_that_it_shows(client):
    order = np.random.default_rng(0).permutation(30)
    dataset = corpus().select(order).with_format("torch")
    expected = client.upload("hub", X[order], LABELS[order])
    assert client.upload("hub", dataset, label_column="label") == expected
    assert client.upload("hub", dataset["v"], dataset["label"]) == expected
    images = datasets.Features({"v": datasets.Array2D((2, 3), "float32")})
    dataset = datasets.Dataset.from_dict({"v": X.reshape(-1, 2, 3)}, images).select(order)
    assert client.upload("hub", dataset, LABELS[order]) == expected
    with pytest.raises(varibatch.InvalidArgumentError, match="one split"):
        client.upload("hub", datasets.DatasetDict(train=dataset))


def test_their_files(start_server, tmp_path):
    client = start_server("--data-root", tmp_path).client()
    corpus().save_to_disk(tmp_path / "saved", num_shards=2)
    datasets.load_from_disk(tmp_path / "saved").shuffle(seed=0).map(lambda row: {"tokens": 1})
    assert list(tmp_path.glob("saved/cache-*.arrow"))
    expected = client.upload("arrays", X, LABELS).content_id
    assert client.load("saved", "saved", label_column="label").content_id == expected

    gapped = np.c_[np.zeros(30), X]
    dump_svmlight_file(gapped, LABELS, str(tmp_path / "a.svm"), comment="Counts")
    assert client.load("svm", "a.svm").content_id == client.upload("x", gapped, LABELS).content_id
