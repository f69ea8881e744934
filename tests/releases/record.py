"""Records a release. `./dev record-release` runs it with that release's programs and client."""

import dataclasses
import gc
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import varibatch
from tests.releases import inputs, integrations, plans
from tests.releases.inputs import BATCH_SIZE, STEPS_PER_EPOCH, STORED_DATASETS
from tests.releases.outputs import write_outputs
from tests.releases.release import FOLDER, FORMAT_VERSION, Release, has_recorded_arithmetic
from tests.releases.training import run_by_hand, run_sampler
from tests.support.server import ROOT, Server, run
from varibatch.torch import BatchSampler

# What a resume does not read, or what names the machine. The server keeps no cache between builds.
NOT_KEPT = shutil.ignore_patterns("lock", "*.vbcache", "training_args.bin", "*.md", "rng_state*")


def plan_records(client, cases):
    return [{"keywords": each, "outcome": plans.outcome(client, each)} for each in cases]


def record_plans(release):
    with Server() as server, server.client() as client:
        release.write("plans.jsonl", plan_records(client, plans.cases(client)))
        release.write(
            "selections.jsonl",
            [{"keywords": k, "outcome": plans.selected(client, k)} for k in plans.selections()],
        )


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
        gradients, embeddings = inputs.upload_further_signals(client, "described")
        cases += [
            plans.case("described", signals=gradients, focus=True, length="length", **plans.MIX),
            plans.case("described", signals=embeddings, method="neighbors", distinct="author"),
        ]
        release.write("stored/plans.jsonl", plan_records(client, cases))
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
            sampler_run(client, 16, "narrow", focus=True),
            sampler_run(client, 17, "wide", method="neighbors"),
        ]
        attached = [attached_run(client, release, name) for name in integrations.JOBS]
        for each in (*by_hand, *samplers, *attached):
            next(each)
        server.stop()
        shutil.copytree(state, release.folder / "stored/state", ignore=NOT_KEPT)
        server.start()
        release.write("stored/feedback.jsonl", map(next, by_hand))
        release.write("stored/samplers.jsonl", map(next, samplers))
        release.write("stored/attached.jsonl", map(next, attached))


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
    job = f"sampler-{step}"
    sampler = BatchSampler(client, "labelled", global_batch_size=BATCH_SIZE, job=job, **keywords)
    run_sampler(sampler, step, signals)
    record = {"keywords": keywords, "signals": signals, "state": sampler.state_dict()}
    sampler.close()
    yield
    sampler.load_state_dict(record["state"])
    yield record | {"batches": run_sampler(sampler, 13, signals)}


def attached_run(client, release, name):
    job, step, until = integrations.JOBS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder, kept = Path(scratch, "run"), release.folder / "stored/attached" / name
        job(client, folder, step)
        gc.collect()  # Ends the trainer's own server.
        shutil.copytree(folder, kept, ignore=NOT_KEPT)
        yield
        yield {"job": name, "parts": job(client, folder, until)}


def main(source):
    commit = run("git", "-C", source, "rev-parse", "--short=7", "HEAD").stdout.strip()
    if not Path(varibatch.__file__).is_relative_to(source):
        sys.exit(f"the client is not that of {source}; run ./dev record-release")
    if not has_recorded_arithmetic():
        sys.exit("this CPU has other plan ids than most; record on one with AVX2 and FMA")
    if (FOLDER / commit).exists():
        sys.exit(f"{FOLDER / commit} exists, and a record never changes")
    with tempfile.TemporaryDirectory() as folder:
        release = Release(Path(folder) / commit)
        release.write("release.json", {"version": FORMAT_VERSION, "release": varibatch.__version__})
        buf = ROOT / ".env/build/bin/buf"
        run(buf, "build", source, "--exclude-source-info", "--output", release.image)
        record_config(release)
        record_plans(release)
        record_outputs(release)
        record_state(release)
        shutil.copytree(release.folder, FOLDER / commit)
    print(f"Recorded {FOLDER / commit}; add it to RELEASES in {FOLDER / 'release.py'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
