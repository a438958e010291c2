"""Tests wait for conditions, never for a fixed time."""

import time

# Only a fault should reach this, even under sanitizers on a busy machine.
DEADLINE_S = 60


def wait_until(condition, what=None, timeout=DEADLINE_S):
    """Returns the first true value of condition(). `what` is text, or a function that gives it."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            description = what() if callable(what) else what or condition.__qualname__
            raise AssertionError(f"waited {timeout} s for {description}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
