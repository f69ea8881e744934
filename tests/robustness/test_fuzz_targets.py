"""Each fuzz target runs on its seeds, and on every input that once broke it."""

import pytest

from tests.robustness.fuzz.seeds import TARGETS, write_corpus
from tests.support.server import BIN_DIR, run


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_and_past_findings(target, tmp_path):
    corpus = write_corpus(target, tmp_path)
    assert run(BIN_DIR / f"fuzz-{target}", *corpus).stderr.count("Executed") == len(corpus) > 0
