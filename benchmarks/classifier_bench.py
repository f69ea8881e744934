"""MiniLM-L6 fine-tuned by Trainer to give a WordNet gloss its category, with and without focus.

Both sides have k = 100 and AdamW with a rate that falls to zero, at the rate with the best
validation accuracy on a seed of their own. Each seed draws its own glosses. Times run from making
the trainer. ± is the standard deviation over three seeds. There is no target.
"""

from benchmarks.runs import run_job


def run():
    run_job("classifier")
    return []
