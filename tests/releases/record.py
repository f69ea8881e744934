"""Records a release. `./dev record-release` runs it with that release's programs and client."""

import dataclasses
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from google.protobuf import json_format

import varibatch
from tests.releases import inputs, plans
from tests.releases.inputs import BATCH_SIZE, STEPS_PER_EPOCH
from tests.releases.outputs import write_outputs
from tests.releases.release import FOLDER, FORMAT_VERSION, Release, has_recorded_arithmetic
from tests.releases.surface import cpp, programs, python
from tests.releases.tour import tour
from tests.releases.training import run_by_hand, run_sampler
from tests.support.protocol import connect
from tests.support.released_server import ReleasedServer
from tests.support.server import BIN_DIR, ROOT, Server, run

STORED_DATASETS = ("labelled", "unlabelled", "sparse", "projected")


def record_surface(release, source):
    buf = ROOT / ".env/build/bin/buf"
    run(buf, "build", source, "--exclude-source-info", "--output", release.image)
    for name, facts in {
        "flags": programs.flags(),
        "metrics": programs.metrics(),
        "constants": programs.constants(source),
        "python": python.names(),
        "cpp": cpp.declarations(source),
    }.items():
        release.write(f"surface/{name}.txt", sorted(facts))


def record_client(release, source):
    package = source / "client/python/src"
    with zipfile.ZipFile(release.folder / "python-client.zip", "w") as archive:
        for path in sorted(package.glob("varibatch/**/*.py")):
            entry = zipfile.ZipInfo(str(path.relative_to(package)))
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    with Server("--data-root", release.folder / "config") as server, server.client() as client:
        release.write("tour.json", tour(client))


def plan_records(release, server, cases):
    """Each case with the request that the client made of it, and the outcome."""
    with ReleasedServer(server, release.image) as proxy, connect(server) as channel:
        client = proxy.client()
        for keywords in cases:
            try:
                seen = plans.outcome_of_keywords(client, keywords)
            except varibatch.Error as error:
                seen = {"reason": error.reason}
            request = proxy.requests[-1]
            if request.spec.target.HasField("custom"):
                request.spec.target.custom.ClearField("row_weights")  # The keywords name them.
            record = {"keywords": keywords, "request": json_format.MessageToDict(request)}
            outcome = plans.outcome_of_request(channel, record)
            assert seen.items() <= outcome.items(), (record, seen, outcome)
            yield record | {"outcome": outcome}


def record_plans(release):
    with Server() as server, server.client() as client:
        cases = plans.cases(inputs.upload_everything(client))
        release.write("plans.jsonl", plan_records(release, server, cases))


def record_config(release):
    features, labels = inputs.DATASETS["labelled"]()
    rows = [
        f"{row};{labels[row]};{features[row, 0]};{features[row, 1]}".replace(".", ",")
        for row in range(16)
    ]
    release.write("config/table.csv", ["id;kind;height;width", *rows])
    np.save(release.folder / "config/features.npy", features[:16])
    np.save(release.folder / "config/labels.npy", labels[:16])
    table = {"features": "table.csv", "label_column": "kind"}
    text = {"header": True, "skip_lines": 0, "delimiter": ";", "decimal": ","}
    datasets = [
        {"name": "arrays", "features": "features.npy", "labels": "labels.npy"},
        {"name": "chosen", **table, "columns": ["height"], **text},
        {"name": "scaled", **table, "drop_columns": ["id"], "standardize": True},
    ]
    release.write("config/config.json", {"version": 1, "datasets": datasets})
    with Server("--config", release.folder / "config/config.json") as server:
        release.write("config/datasets.jsonl", descriptions(server.client()))


def descriptions(client):
    return [dataclasses.asdict(client.describe(info.name)) for info in client.datasets()]


def record_outputs(release):
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        files, arrays = write_outputs(server, Path(folder))
    for name, content in files.items():
        release.write(f"outputs/{name}", content)
    release.write("outputs/arrays.json", arrays)


def record_state(release):
    """Stops several runs midway, keeps the state directory, then lets them go on."""
    with tempfile.TemporaryDirectory() as state, Server("--state-dir", state) as server:
        client = server.client()
        snapshots = inputs.upload(client, STORED_DATASETS)
        cases = [plans.case(name, batch_size=4) for name in STORED_DATASETS]
        cases += [plans.case("labelled", signals=signals) for signals in snapshots.values()]
        release.write("stored/plans.jsonl", plan_records(release, server, cases))
        release.write("stored/datasets.jsonl", descriptions(client))
        release.write("stored/snapshots.json", snapshots)
        by_hand = [
            feedback_run(client, *run) for run in ((4, "narrow"), (10, "narrow"), (14, "wide"))
        ]
        samplers = [
            sampler_run(client, 14, None),
            sampler_run(client, 7, None, method="kdpp", seed=3, target="balanced"),
            sampler_run(client, 4, "narrow"),
            sampler_run(client, 10, "narrow"),
            sampler_run(client, 14, "narrow"),
        ]
        for each in (*by_hand, *samplers):
            next(each)
        server.stop()
        shutil.copytree(
            state, release.folder / "stored/state", ignore=shutil.ignore_patterns("lock")
        )
        server.start()
        release.write("stored/feedback.jsonl", map(next, by_hand))
        release.write("stored/samplers.jsonl", map(next, samplers))


def feedback_run(client, step, signals):
    """Pauses at a checkpoint, and then gives the record."""
    feedback = varibatch.Feedback(client, "labelled", job=f"by-hand-{step}")
    first = step - step % STEPS_PER_EPOCH
    if first:
        run_by_hand(client, feedback, 0, first, signals)
        feedback.seal()
    run_by_hand(client, feedback, first, step, signals)
    record = {"step": step, "signals": signals, "state": feedback.state_dict()}
    yield
    batches = run_by_hand(client, feedback, step, first + STEPS_PER_EPOCH, signals)
    yield record | {"batches": batches, "next_snapshot": feedback.seal()}


def sampler_run(client, step, signals, **keywords):
    """Likewise, and the record goes on past the end of the epoch."""
    from varibatch.torch import BatchSampler

    job = f"sampler-{step}"
    sampler = BatchSampler(client, "labelled", global_batch_size=BATCH_SIZE, job=job, **keywords)
    run_sampler(sampler, step, signals)
    record = {"keywords": keywords, "signals": signals, "state": sampler.state_dict()}
    sampler.close()
    yield
    sampler.load_state_dict(record["state"])
    yield record | {"batches": run_sampler(sampler, 13, signals)}


def main(source):
    version = varibatch.__version__
    if not Path(varibatch.__file__).is_relative_to(source):
        sys.exit(f"the client is not that of {source}; run ./dev record-release")
    if version not in run(BIN_DIR / "varibatch-server", "--version").stdout.split():
        sys.exit(f"the programs in {BIN_DIR} are not of version {version}; build them again")
    if not has_recorded_arithmetic():
        sys.exit("this CPU has other plan ids than most; record on one with AVX2 and FMA")
    if (FOLDER / version).exists():
        sys.exit(f"{FOLDER / version} exists, and a record never changes; raise the version")
    with tempfile.TemporaryDirectory() as folder:
        release = Release(Path(folder) / version)
        release.write("release.json", {"version": FORMAT_VERSION, "release": version})
        record_surface(release, source)
        record_config(release)
        record_client(release, source)
        record_plans(release)
        record_outputs(release)
        record_state(release)
        shutil.copytree(release.folder, FOLDER / version)
    print(f"Recorded {FOLDER / version}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
