"""A program as the host hands it to the driver."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from .limits import MAX_SOURCE_BYTES, check_size


@dataclass(frozen=True)
class Source:
    name: str
    """The path as messages show it, or a label such as `<source>`."""
    text: str


@dataclass(frozen=True, eq=False)
class Program:
    sources: tuple[Source, ...]
    """Joined in order."""
    options: tuple[str, ...] = ()
    """OpenCL build options, already split into words."""
    defines: Mapping[str, int | float | str] = field(default_factory=dict)
    folder: Path = Path()
    """What relative `-I` paths start from."""


def read_source(path: Path | str) -> Source:
    """A file's text, with plain line ends; bytes that are not UTF-8 become U+FFFD."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    check_size(str(path), text)
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text (it has zero bytes, as UTF-16 and binary files do)")
    return Source(str(path), text)
