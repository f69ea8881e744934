import time


def eventually(condition, seconds=60, explain=lambda: "the condition never held"):
    """Polls until the condition holds. If it does not in time, fails with what `explain` gives."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
