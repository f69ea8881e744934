import time


def eventually(condition, seconds=20):
    """Polls until the condition holds, and says whether it did."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
