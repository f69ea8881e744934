"""select against k-means, TypiClust and MaxHerding: 500 of 20,000 rows of length 1, on one thread.

Logistic regression is trained on the chosen rows, and tested on others. Images are Fashion-MNIST in
64 components, and texts are WordNet's glosses under MiniLM, in 45 categories. With copies, half of
a pool is near-copies of 100 rows. ± is the standard deviation over five pools. The method's
defaults were chosen on rows that are in none of them. Our time includes the upload.

scikit-activeml's MaxHerding takes minutes for a pool, so its rule is computed lazily here, after a
check on a small pool that both choose the same rows. Its time is not counted as a peer's.
"""

import heapq
import tempfile
import time
from pathlib import Path

import numpy as np
from skactiveml.pool import MaxHerding, TypiClust
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from benchmarks import embeddings
from benchmarks.harness import Target, fashion_mnist, print_table, serving
from benchmarks.runs import run_job, spread

POOL, COUNT, TEST, SEEDS = 20_000, 500, 5000, range(1, 6)
# MaxHerding's kernel is exp(-gamma d²). The library's default is 1 / columns, and its paper's 1.
GAMMA = 1


def images():
    pixels, labels = fashion_mnist()
    centred = pixels - pixels.mean(0)
    return normalize(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -64:]), labels


def texts():
    saved = np.load(run_job("gloss_embeddings"))
    return normalize(saved["features"]), saved["labels"]


def make_pool(features, rows, has_copies, rng):
    """Its features, and the row that each came from."""
    sources = rng.choice(rows, POOL, replace=False)
    noise = np.zeros((POOL, features.shape[1]), np.float32)
    if has_copies:
        sources[POOL // 2 :] = rng.choice(sources[:100], POOL // 2)
        noise[POOL // 2 :] = rng.normal(
            0, 0.05 / features.shape[1] ** 0.5, noise[POOL // 2 :].shape
        )
    order = rng.permutation(POOL)
    return normalize(features[sources] + noise)[order], sources[order]


def k_means(pool, seed):
    centres = KMeans(COUNT, n_init=1, random_state=seed).fit(pool).cluster_centers_
    return pairwise_distances_argmin(centres, pool)


def typiclust(pool, seed):
    return TypiClust(random_state=seed).query(pool, np.full(len(pool), np.nan), batch_size=COUNT)


def max_herding(pool, seed, count=COUNT):
    similar = pool @ (2 * GAMMA * pool.T.copy())
    np.exp(np.subtract(similar, 2 * GAMMA, out=similar), out=similar)
    offers = sorted(zip(-similar.sum(1), range(len(pool)), [0] * len(pool), strict=True))
    covered, rows = np.zeros(len(pool), pool.dtype), []
    while len(rows) < count:
        _, row, known = heapq.heappop(offers)
        if known == len(rows):
            rows.append(row)
            covered = np.maximum(covered, similar[row])
        else:
            heapq.heappush(offers, (-np.maximum(similar[row] - covered, 0).sum(), row, len(rows)))
    return np.array(rows)


def check_max_herding(pool):
    peer = MaxHerding(metric_dict={"gamma": GAMMA})
    theirs = peer.query(pool, np.full(len(pool), np.nan), batch_size=50)
    assert np.array_equal(theirs, max_herding(pool, 0, 50))


def accuracy(chosen, labels, test):
    return 100 * LogisticRegression(C=10, max_iter=500).fit(chosen, labels).score(*test)


def compare(client, name, features, labels, has_copies):
    def ours(pool, seed):
        return client.select(client.upload("pool", pool).name, COUNT)

    sides = {
        "random": lambda pool, seed: np.arange(COUNT),
        "k-means": k_means,
        "TypiClust": typiclust,
        "MaxHerding": max_herding,
        "coverage": ours,
    }
    test, results = (features[-TEST:], labels[-TEST:]), {side: [] for side in sides}
    for seed in SEEDS:
        rows = np.arange(POOL, len(features) - TEST)
        pool, sources = make_pool(features, rows, has_copies, np.random.default_rng(seed))
        for side, choose in sides.items():
            began = time.perf_counter()
            chosen = choose(pool, seed)
            seconds = time.perf_counter() - began
            score = accuracy(pool[chosen], labels[sources[chosen]], test)
            results[side].append([score, COUNT - len(set(sources[chosen])), seconds])
    scores, copies, seconds = ({s: np.array(results[s])[:, i] for s in sides} for i in range(3))
    print_table(
        [name, "accuracy, %", "copies picked", "seconds"],
        [
            [s, spread(scores[s], 1), copies[s].mean(), f"{np.median(seconds[s]):.2f}"]
            for s in sides
        ],
    )
    print()
    lead = scores["coverage"].mean() - max(scores[side].mean() for side in list(sides)[1:-1])
    fastest = min(np.median(seconds["k-means"]), np.median(seconds["TypiClust"]))
    return [
        Target(f"{name}: lead over the best peer, in points", lead, at_least=-1),
        Target(f"{name}: copies picked", copies["coverage"].max(), at_most=0),
        Target(f"{name}: times as fast", fastest / np.median(seconds["coverage"]), at_least=6),
    ]


def at_scale():
    with serving(2) as client, tempfile.TemporaryDirectory() as folder:
        features = embeddings.write(Path(folder) / "x.npy", 10**6, 384)
        began = time.perf_counter()
        client.select(client.upload("pool", features).name, 10_000)
        seconds = time.perf_counter() - began
    return Target(
        "seconds for 10,000 of a million rows of 384, on two threads", seconds, at_most=60
    )


def run():
    targets = []
    with serving() as client:
        for name, (features, labels) in {"images": images(), "texts": texts()}.items():
            check_max_herding(features[:1000].astype(float))
            targets += compare(client, name, features, labels, False)
            targets += compare(client, f"{name} with copies", features, labels, True)
    return [*targets, at_scale()]
