"""Interpreter settings for work on large trees and graphs."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RECURSION_LIMIT = 100_000
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def own_process(starts_users_program: bool) -> None:
    """What a command may set, before it imports numpy, and a library may not."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Spares the collections at exit.
    if not starts_users_program:
        # Our matrices are small, and idle threads spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def deep_work() -> Iterator[None]:
    """Allows deep recursion, and pauses the collector, which would scan the growing graph again and again."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


@contextmanager
def analysis() -> Iterator[None]:
    """Integers wrap and floats overflow as they do in the kernel."""
    import numpy as np

    with deep_work(), np.errstate(all="ignore"):
        yield
