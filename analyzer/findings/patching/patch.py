"""A patch as a unified diff."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import diff_bytes, unified_diff
from io import BytesIO
from pathlib import Path


@dataclass(frozen=True)
class Patch:
    diff: bytes
    """For `patch -p0` or `git apply`, with `changes` as comments at its top. Empty if there are none."""
    changes: tuple[str, ...]
    """Each with what it takes for granted."""
    declined: tuple[str, ...]
    """Each mechanical finding that it leaves, and why."""
    gain: float | None
    """The predicted one, at the same work-group size."""


def unified(name: str, old: bytes, new: bytes) -> Iterator[bytes]:
    """Lines keep their own ends. After `./`, a path is right for both tools: git drops its first part."""
    path = os.fsencode(f"./{Path(os.path.relpath(name)).as_posix()}" + "\t" * (" " in name))
    for line in diff_bytes(unified_diff, BytesIO(old).readlines(), BytesIO(new).readlines(), path, path):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
