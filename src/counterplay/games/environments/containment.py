"""Running an environment's code without letting it disturb the process that calls it."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

import numpy as np


def seed_globals(seed: int, step: int) -> None:
    """For environments that draw from the global generators, which all episodes of a batch share."""
    mixed = (seed + (step + 1) * 0x9E3779B1) % 2**32
    random.seed(mixed)
    np.random.seed(mixed)  # noqa: NPY002


@contextmanager
def contained() -> Iterator[None]:
    """Send what is printed to stderr, and afterwards put the global generators back as they were."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        undo.enter_context(redirect_stdout(sys.stderr))
        with suppress(OSError):  # For native code and child processes, if there is a standard output.
            stdout = os.dup(1)
            undo.callback(os.close, stdout)
            undo.callback(os.dup2, stdout, 1)
            os.dup2(2, 1)
        yield
