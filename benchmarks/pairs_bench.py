"""neighbors against a shuffle, for small models with in-batch negatives, k = 64.

Each side has Adam with a rate that falls to zero, at its best rate on validation pairs and a seed
of their own. Recall@1 is among the test pairs, and ± is the standard deviation over five seeds. The
time includes the upload. A run and its server share about one core.
"""

from benchmarks.harness import Target
from benchmarks.runs import run_job


def run():
    recall = run_job("pairs")["image halves"]
    lead = recall["neighbors, 4"] - recall["shuffle, 8"]
    return [Target("recall of 4 epochs above 8 shuffled ones, on image halves", lead, at_least=0)]
