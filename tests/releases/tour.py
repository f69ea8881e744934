"""Makes every call of the first Python client. `python -m` prints the results for a server."""

import json
import sys

import varibatch
from tests.releases import inputs
from tests.releases.training import run_by_hand


def tour(client):
    """The server needs a release's `config` folder as its data root."""
    snapshots = inputs.upload(client, ["labelled", "unlabelled", "sparse"])
    loaded = client.load("loaded", "table.csv", label_column="kind")
    client.delete("loaded")
    try:
        client.describe("loaded")
    except varibatch.NotFoundError as error:
        reason = error.reason
    stream = client.batches("labelled", 10, count=12, rank=1, world_size=2, mmd=True)
    batches = list(stream)
    feedback = varibatch.Feedback(client, "labelled")
    run_by_hand(client, feedback, 0, 10, "narrow")
    feedback.seal()
    inspection = client.inspect("labelled", 10, batches=20, target="balanced")
    halves = {"first_rows": range(48), "second_rows": range(48, 96)}
    return {
        "exact": {
            "healthy": client.health(),
            "datasets": {info.name: info.content_id for info in client.datasets()},
            "loaded": loaded.classes,
            "reason": reason,
            "snapshots": [*snapshots.values(), feedback.signals],
            "plans": [
                stream.plan.plan_id,
                client.plan("unlabelled", 10, method="kdpp").plan_id,
                inspection.plan.plan_id,
            ],
            "batches": [batch.indices.tolist() for batch in batches],
            "batches_with_feedback": run_by_hand(client, feedback, 10, 13, "narrow"),
        },
        "figures": [
            batches[0].mmd,
            inspection.mean_mmd,
            *inspection.marginals[:5].tolist(),
            *client.mean_embedding("labelled", rows=[0, 1]).values.tolist(),
            client.test_mmd("labelled", permutations=20, **halves).statistic,
            client.test_hsic("labelled", permutations=20).statistic,
        ],
    }


if __name__ == "__main__":
    with varibatch.Client(sys.argv[1]) as connected:
        print(json.dumps({"module": varibatch.__file__} | tour(connected)))
