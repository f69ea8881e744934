"""A job whose first batch keeps a thread busy for many seconds, though its plan is ready soon."""

import numpy as np

from tests.support.data import gaussian
from tests.support.protocol import stream, stream_request

ROWS, BATCH_SIZE, POOL = 1 << 20, 8192, 128
SPEC = {"batch_size": BATCH_SIZE, "herded_epochs": {"pool": POOL}}


def save(folder):
    """The file of the dataset "heavy"."""
    np.save(folder / "heavy.npy", gaussian(ROWS, 4))
    return folder / "heavy.npy"


def begin(channel, **fields):
    """Its stream, once the server has sent the plan."""
    call = stream(channel, stream_request("heavy", SPEC, **fields))
    assert any(message.HasField("plan") for message in call)
    return call
