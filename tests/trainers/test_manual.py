"""Runs the Python of the README and the task pages that train, as it is printed."""

from pathlib import Path

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from tests.support.manual import GUIDES, blocks, needs_pytorch, run_python
from tests.support.server import ROOT
from tests.trainers import attach_jobs as jobs
from tests.trainers.matrix import decoder


def logged(names, figure):
    return names["trainer"].state.log_history[-1][figure]


def chose_prompts(names):
    return (names["trainer"].curriculum.estimates().visits > 0).sum() > 0


def own_curriculum(names):
    drawn = names["embeddings"][names["batch"].indices, 0]
    return abs(drawn).mean() < 0.7


def learnt_digits(names):
    x, y = names["dataset"].tensors
    return (names["model"](x).argmax(1) == y).float().mean() > 0.85


# For each of a page's blocks, what holds once it has run.
OUTCOMES = {
    "README": [chose_prompts],
    "classifier": [learnt_digits],
    "embedding-model": [lambda names: logged(names, "train_varibatch_filled_rows") == 0],
    "language-model": [
        lambda names: logged(names, "train_varibatch_pack_fill") > 0.8,
        lambda names: logged(names, "train_varibatch_padding") < 0.6,
    ],
    "mix-sources": [lambda names: logged(names, "train_varibatch_share/code") == 0.25],
    "reinforcement-learning": [
        chose_prompts,
        lambda _: Path("prompts.html").exists(),
        own_curriculum,
    ],
}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", list(filter(needs_pytorch, GUIDES)), ids=lambda page: page.stem)
def test_a_page_runs_with_nothing_given(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block, holds in zip(blocks(page, "python"), OUTCOMES[page.stem], strict=True):
        run_python(page, block, names)
        assert holds(names)


def test_the_loop_that_packs_trains(client):
    page, rows, model = ROOT / "docs/pytorch.md", jobs.corpus(100), decoder()
    [block] = [each for each in blocks(page, "python") if "PackCollate" in each.code]
    before = model.lm_head.weight.detach().clone()
    names = {"client": client, "model": model, "tokenised": rows}
    names |= {"lengths": list(map(len, rows["input_ids"])), "DataLoader": DataLoader}
    names |= {
        "optimizer": torch.optim.SGD(model.parameters(), 0.01),
        "cross_entropy": cross_entropy,
    }
    run_python(page, block, names)
    assert 0 < (model.lm_head.weight - before).norm() < torch.inf
