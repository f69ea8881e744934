"""Training runs that take long: two at a time, each on one thread, and kept until all are done."""

import contextlib
import functools
import hashlib
import json
import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import varibatch
from tests.support import server
from tests.support.torchrun import LOOPBACK, TRAINERS_PYTHON

FINISHED = server.ROOT / "build/finished-runs"
TUNING_SEED = 0
_SERVERS = contextlib.ExitStack()
# Otherwise glibc maps large gradients afresh at each step, which slows every side.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


def run_job(name):
    """Runs NAME_job.py in .env/trainers, prints its tables, and returns its last line as JSON."""
    env = LOOPBACK | KEEP_FREED_MEMORY | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    job = server.run(TRAINERS_PYTHON, "-m", f"benchmarks.{name}_job", env=env, timeout=14_400)
    *tables, figures = job.stdout.strip().splitlines()
    print(*tables, sep="\n")
    return json.loads(figures)


def kept(name):
    """Has a function's results, which are JSON, outlive an interrupted benchmark."""

    def decorate(function):
        @functools.wraps(function)
        def run(*settings):
            path = FINISHED / name / hashlib.sha256(repr(settings).encode()).hexdigest()
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_suffix(".draft")
                draft.write_text(json.dumps(function(*settings)))
                draft.replace(path)
            return json.loads(path.read_text())

        return run

    return decorate


@contextlib.contextmanager
def two_at_a_time(name, warm_up=None):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), warm_up) as pool:
        yield pool
    shutil.rmtree(FINISHED / name, ignore_errors=True)


@functools.cache
def local_client():
    """Of a server with one thread, which ends with this process."""
    return _SERVERS.enter_context(varibatch.serve(threads=1))


def descend(choices, start, cost):
    """A choice that costs less than both of its neighbours."""
    at, cost = choices.index(start), functools.cache(cost)
    while (best := min(choices[max(at - 1, 0) : at + 2], key=cost)) != choices[at]:
        at = choices.index(best)
    return best


def best_rate(first, cost):
    return descend([first * 2.0**doublings for doublings in range(-8, 9)], first, cost)


def spread(values, digits):
    if not np.isfinite(values).all():
        return f"on {np.isfinite(values).sum()} of {len(values)} seeds"
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"
