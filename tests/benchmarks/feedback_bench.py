"""Feedback in PyTorch beside a reshuffle and GraB, on the first 12,000 Fashion-MNIST images.

Each ordering takes 720 steps of SGD, six epochs of k = 100, at its own best constant rate. The
trainer and the server have one thread each. ± is the standard deviation over five seeds. The last
column is the step and the time of the first epoch's end with the reshuffle's final loss.
"""

from tests.benchmarks.harness import serving
from tests.support import server
from tests.support.torchrun import LOOPBACK, TRAINERS_PYTHON


def run():
    with serving() as client:
        env = LOOPBACK | {"VARIBATCH_SERVER": client.server}
        job = server.run(
            TRAINERS_PYTHON, "-m", "tests.benchmarks.feedback_job", env=env, timeout=3600
        )
    print(job.stdout.strip())
    return []
