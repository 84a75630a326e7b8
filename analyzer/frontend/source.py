"""A program as the host hands it to the driver."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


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
