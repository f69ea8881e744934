"""WordNet's glosses, from Debian's wordnet-base."""

import re
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

FOLDER = Path("/usr/share/wordnet")


def synset_lines():
    if not (FOLDER / "data.noun").exists():
        raise SystemExit(f"no WordNet in {FOLDER}; apt-get install wordnet-base")
    return [
        line
        for part in ("noun", "verb", "adj", "adv")
        for line in (FOLDER / f"data.{part}").read_text().splitlines()
        if not line.startswith(" ")  # The licence.
    ]


def gloss_texts():
    return [line.partition(" | ")[2].strip() for line in synset_lines()]


def categories():
    """Each synset's lexicographer file, one of 45 such as noun.animal."""
    return [int(line.split()[1]) for line in synset_lines()]


def definitions():
    """Each synset's definition, without its examples, and its words."""
    for line, gloss in zip(synset_lines(), gloss_texts(), strict=True):
        fields = line.split()
        yield gloss.partition('; "')[0], " ".join(fields[4 : 4 + 2 * int(fields[3], 16) : 2])


def glosses():
    """Each gloss as a list of its words and punctuation marks."""
    return [re.findall(r"\w+|[^\w\s]", text.lower()) for text in gloss_texts()]


def tf_idf(texts):
    """Sparse rows of length 1."""
    columns = {}
    words = [columns.setdefault(word, len(columns)) for text in texts for word in text]
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    counts = scipy.sparse.csr_array((np.ones(len(words), np.float32), (rows, words)))
    weighted = counts * np.log(len(texts) / np.bincount(counts.indices))
    return (weighted / scipy.sparse.linalg.norm(weighted, axis=1)[:, None]).tocsr()
