"""How much source the front end accepts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import SourceError

MAX_SOURCE_BYTES = 8 << 20
"""For each source or included file."""
MAX_INCLUDE_DEPTH = 200
MAX_INCLUDES = 10_000
"""How many times one variant may enter a file."""
MAX_NESTING = 256
"""Of brackets, and of macro calls within arguments; clang has the same limit on brackets."""
MAX_EXPANDED_TOKENS = 1_000_000
"""What macros and repeated includes may add to one variant."""
MAX_TOKEN_LENGTH = 65_536
"""Of a token made by `#` or `##`."""
MAX_VARIANTS = 4096

_FRAMES_PER_LEVEL = 24


class LimitError(SourceError):
    """A limit was passed, which ends the work on all variants."""


@contextmanager
def room_to_nest() -> Iterator[None]:
    """Let recursive descent reach `MAX_NESTING`, however deep the caller already is."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + MAX_NESTING * _FRAMES_PER_LEVEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
