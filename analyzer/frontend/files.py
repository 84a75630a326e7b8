"""Finding includes, and matching each `#if` with its branches."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from os.path import isfile, normpath
from pathlib import Path

from ..errors import Position, SourceError
from .source import Source, read_source
from .tokens import Item, scan, split_lines

OPENERS = frozenset({"if", "ifdef", "ifndef"})
ALTERNATIVES = frozenset({"elif", "elifdef", "elifndef", "else"})


def source_error(cause: str, position: Position, files: Mapping[str, str]) -> SourceError:
    """An error that shows its line, where `files` has it."""
    lines = split_lines(files.get(position.file, ""))
    return SourceError(cause, position, lines[position.line - 1] if 0 < position.line <= len(lines) else "")


def find_include(name: str, folders: Iterable[Path]) -> str | None:
    paths = (str(folder / name) for folder in (*folders, *_pyopencl_folders()))
    return next((_tidy(path) for path in paths if isfile(path)), None)


def _tidy(path: str) -> str:
    """Without `..`, unless a symbolic link makes that another file."""
    short = normpath(path)
    return short if isfile(short) and Path(short).samefile(path) else path


@cache
def _pyopencl_folders() -> tuple[Path, ...]:
    spec = find_spec("pyopencl")
    return (Path(spec.origin).parent / "cl",) if spec and spec.origin else ()


class Unit:
    """The items of one file, or of sources that the host joins."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.files = {source.name: source.text for source in sources}
        self.items = [item for source in sources for item in scan(source)]
        self.next_branch = _match_branches(self.items)
        """For each `#if`, `#elif` and `#else`, the index of the directive that ends its branch."""


def read_unit(path: str) -> Unit:
    return Unit([read_source(path)])


def _match_branches(items: Sequence[Item]) -> dict[int, int]:
    following: dict[int, int] = {}
    unclosed: list[int] = []
    for index, item in enumerate(items):
        if item.directive in ALTERNATIVES or item.directive == "endif":
            if not unclosed:
                raise item.head.error(f"#{item.directive} without #if")
            if items[unclosed[-1]].directive == "else" and item.directive != "endif":
                raise item.head.error(f"#{item.directive} after #else")
            following[unclosed.pop()] = index
        if item.directive in OPENERS or item.directive in ALTERNATIVES:
            unclosed.append(index)
    if unclosed:
        item = items[unclosed[-1]]
        raise item.head.error(f"#{item.directive} without #endif")
    return following
