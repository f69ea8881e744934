"""Embeds WordNet's glosses for coverage_bench.py, in .env/trainers. It prints the file's path."""

import json

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks import wordnet
from tests.support.server import ROOT

PATH, ROWS = ROOT / "build/gloss-embeddings.npz", 55_000

if __name__ == "__main__":
    if not PATH.exists():
        texts = wordnet.gloss_texts()
        rows = np.random.default_rng(0).permutation(len(texts))[:ROWS]
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        model.max_seq_length = 24
        features = model.encode([texts[row] for row in rows], batch_size=256)
        np.savez(PATH, features=features, labels=np.array(wordnet.categories())[rows])
    print(json.dumps(str(PATH)))
