"""The files that `varibatch train` and `varibatch compare` write."""

import json

import numpy as np

from tests.releases.inputs import DATASETS
from tests.support.cli import cli_at, save


def write_outputs(server, folder):
    """Runs both in `folder`. Returns each JSON file's content, and each array's type and shape."""
    features, labels = DATASETS["labelled"]()
    x, y, counts = save(folder, x=features, y=labels, counts=np.abs(np.round(features)))
    short = ["--steps=4", "--batch-size=8"]
    files, arrays = {}, {}
    for model, command in {
        "softmax": ["sgd", x, "--labels", y],
        "mlp": ["sgd", x, "--labels", y, "--model=mlp"],
        "kmeans": ["sgd", x, "--model=kmeans"],
        "lda": ["svi", counts],
    }.items():
        cli_at(server, "train", *command, *short, "--output", folder / model)
        files[f"{model}/model.json"] = json.loads((folder / model / "model.json").read_text())
        for path in sorted((folder / model).glob("*.npy")):
            array = np.load(path)
            arrays[f"{model}/{path.name}"] = f"{array.dtype} {array.shape}"
    for name, data in {"softmax": [x, "--labels", y], "lda": [counts, "--topics=2"]}.items():
        results = folder / "results.json"
        written = ["--results", results, "--report", folder / "report.html"]
        flags = [f"--model={name}", "--method=kdpp", "--seeds=2"]
        cli_at(server, "compare", *data, *flags, *short, *written)
        files[f"{name}/results.json"] = json.loads(results.read_text())
    return files, arrays


def layout(value, path=""):
    """Every path in a JSON value with its type, and the value of `version`."""
    if path == ".version":
        return {f"version is {value}"}
    if isinstance(value, dict):
        return set().union(*(layout(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(layout(item, f"{path}[]") for item in value))
    kind = "float" if type(value) is int else type(value).__name__
    return set() if value is None else {f"{path}: {kind}"}
