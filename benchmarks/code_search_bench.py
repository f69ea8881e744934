"""all-MiniLM-L6-v2 fine-tuned for code search by SentenceTransformerTrainer, k = 32.

Every side has MultipleNegativesRankingLoss and AdamW with a rate that falls to zero, at its best
rate on validation pairs and a seed of their own. Each seed draws its own training pairs. Times run
from making the trainer, or from mining. ± is the standard deviation over three seeds.
"""

from benchmarks.harness import Target
from benchmarks.runs import run_job


def run():
    recall = run_job("code_search")
    lead = recall["neighbors"] - recall["no duplicates, longer"]
    return [Target("recall above no duplicates with 1.3 times the steps", lead, at_least=0)]
