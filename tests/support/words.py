"""Word counts with known topics."""

import itertools

import numpy as np
import scipy.sparse
import scipy.sparse.linalg


def documents(rows, words, topics=10, length=100, seed=0):
    """Counts, and each row's topic. A topic follows Zipf's law over its own order of the words."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, words + 1)
    ranks = random.choice(words, (rows, length), p=shares / shares.sum())
    orders = np.stack([random.permutation(words) for _ in range(topics)])
    labels = random.integers(topics, size=rows)
    places = np.repeat(np.arange(rows), length), orders[labels[:, None], ranks].ravel()
    return scipy.sparse.csr_array((np.ones(rows * length, np.int32), places), (rows, words)), labels


def svmlight(matrix, labels):
    """A CSR matrix as svmlight text, with columns counted from 1."""
    entries = [
        f"{j + 1}:{x}" for j, x in zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True)
    ]
    rows = zip(labels, itertools.pairwise(matrix.indptr), strict=True)
    return "".join(f"{label} {' '.join(entries[first:last])}\n" for label, (first, last) in rows)


def cosines(client, matrix, count):
    """Between the first `count` rows and the others: the true cosines, and the server's."""
    rows = matrix.shape[0]
    client.upload("cosines", matrix)
    unit = (matrix / scipy.sparse.linalg.norm(matrix, axis=1)[:, None]).tocsr()
    # A target of one row makes the mean embedding that row's kernel.
    seen = [
        client.mean_embedding(
            "cosines", rows=range(count, rows), kernel="cosine", target=target
        ).values
        for target in np.eye(count, rows)
    ]
    return (unit[:count] @ unit[count:].T).toarray(), np.stack(seen)
