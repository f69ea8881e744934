"""What users stored with a release opens whole, and today's files keep its formats."""

import dataclasses

import varibatch
from tests.releases import inputs
from tests.releases.inputs import BATCH_SIZE, STEPS_PER_EPOCH, STORED_DATASETS
from tests.releases.outputs import layout, write_outputs
from tests.releases.plans import outcome, takes_turns
from tests.releases.release import RELEASES, needs_recorded_arithmetic
from tests.releases.training import run_by_hand
from tests.support.data import draw


def assert_serves(server, descriptions):
    with server.client() as client:
        assert [info.name for info in client.datasets()] == [each["name"] for each in descriptions]
        for released in descriptions:
            today = dataclasses.asdict(client.describe(released["name"]))
            assert {key: today[key] for key in released} == released


def test_the_config_file_gives_the_same_datasets(release, start_server):
    server = start_server("--config", release.folder / "config/config.json")
    assert_serves(server, release.read("config/datasets.jsonl"))


def test_stored_datasets_open_and_survive_a_restart(release, restored):
    assert_serves(restored, release.read("stored/datasets.jsonl"))
    restored.stop()
    restored.start()
    assert_serves(restored, release.read("stored/datasets.jsonl"))


@needs_recorded_arithmetic
def test_stored_datasets_and_snapshots_give_the_same_batches(release, restored, start_server):
    fresh = start_server().client()
    inputs.upload(fresh, [*STORED_DATASETS, "described"])
    inputs.upload_further_signals(fresh, "described")
    with restored.client() as client:
        for record in release.read("stored/plans.jsonl"):
            keywords, stored = record["keywords"], record["outcome"]
            # The id covers the data and the signals, so no other content would pass for it.
            found = outcome(client, keywords, plan_id=stored["plan_id"])
            is_unchanged = release == RELEASES[-1] and not takes_turns(keywords)
            assert found == (stored if is_unchanged else outcome(fresh, keywords))


@needs_recorded_arithmetic
def test_the_same_signals_get_the_same_ids(release, start_server):
    with start_server().client() as client:
        assert inputs.upload(client, ["labelled"]) == release.read("stored/snapshots.json")


def test_a_sealed_round_keeps_its_outcome(release, restored):
    states = [record["state"] for record in release.read("stored/feedback.jsonl")]
    assert any(state["round"] == 1 for state in states)
    with restored.client() as client:
        for state in (state for state in states if state["round"] == 1):
            late = varibatch.Feedback(client, "labelled")
            late.load_state_dict(state | {"round": 0, "signals": None})
            assert late.seal() == state["signals"]


@needs_recorded_arithmetic
def test_a_loop_by_hand_finishes_the_epoch_of_a_feedback_checkpoint(
    release, restored, caplog, logged
):
    records = release.read("stored/feedback.jsonl")
    assert {record["state"]["signals"] is None for record in records} == {True, False}
    for record in records:
        with restored.client() as client:
            caplog.clear()
            feedback = varibatch.Feedback(client, "labelled")
            feedback.load_state_dict(record["state"])
            step, signals = record["step"], record["state"]["signals"]
            stop = step - step % STEPS_PER_EPOCH + STEPS_PER_EPOCH
            batches = run_by_hand(client, feedback, step, stop, record["signals"])
            if release == RELEASES[-1]:
                assert (batches, logged()) == (record["batches"], [])
                # It holds the open round's reports from before the checkpoint too.
                assert feedback.seal() == record["next_snapshot"]
                continue
            today = draw(client, "labelled", BATCH_SIZE, stop - step, start=step, signals=signals)
            assert batches == today.tolist() != record["batches"]
            assert ["earlier algorithm" in each for each in logged()] == [True]
            assert feedback.seal() not in (None, signals)


def test_models_and_results_keep_their_format(release, server, tmp_path):
    files, arrays = write_outputs(server, tmp_path)
    assert release.read("outputs/arrays.json").items() <= arrays.items()
    outputs = release.folder / "outputs"
    names = [str(path.relative_to(outputs)) for path in outputs.glob("*/*.json")]
    assert names
    for name in names:
        assert layout(release.read(f"outputs/{name}")) - layout(files[name]) == set(), name
