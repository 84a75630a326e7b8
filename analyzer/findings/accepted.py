"""The file of accepted findings. An entry names a file, a kind and the line's code, but not its number."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..files import read_text, write_file
from .finding import Finding

_HEADER = (
    "# Accepted findings, as FILE: [ID] CODE. `wgprune analyze --accepted THIS-FILE --accept` updates it."
)
_ENTRY = re.compile(r"(.+?)\s*:\s*\[\s*([^\s\[\]]+)\s*\](.*)")
_COMMENTS = re.compile(r"//.*|/\*.*?(?:\*/|$)")


class Key(NamedTuple):
    file: str
    id: str
    code: str
    """Without spaces and comments, so that formatting changes nothing."""


def _key(file: str | Path, id_: str, code: str) -> Key:
    return Key(_whole(file), id_.lower(), "".join(_COMMENTS.sub("", code).split()))


def _whole(file: str | Path) -> str:
    return os.path.normcase(os.path.realpath(file))


def _key_of(finding: Finding) -> Key:
    return _key(finding.position.file, finding.id, finding.source)


def _lines(path: Path) -> Iterator[tuple[str, Key | None]]:
    """Each with its entry. Files are named from the folder of `path`."""
    for number, line in enumerate(read_text(path).removesuffix("\n").split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            yield line, None
        elif entry := _ENTRY.fullmatch(line.strip()):
            yield line, _key(path.parent / entry[1].replace("\\", "/"), entry[2], entry[3])
        else:
            raise InputError(f"{path}:{number}: expected an accepted finding, as FILE: [ID] CODE")


def accepted_among(findings: Iterable[Finding], path: Path) -> list[Finding]:
    """An entry accepts one finding, so that a further copy of its line is new."""
    left, accepted = Counter(key for _, key in _lines(path)), []
    for finding in findings:
        if left[key := _key_of(finding)] > 0:
            left[key] -= 1
            accepted.append(finding)
    return accepted


def write_accepted(findings: Collection[Finding], path: Path, whole_files: Iterable[str]) -> None:
    """Adds `findings`, and drops the other entries of `whole_files`. Comments and all else stay."""
    wanted, renewed, lines = Counter(map(_key_of, findings)), set(map(_whole, whole_files)), []
    for line, key in list(_lines(path)) if path.is_file() else [(_HEADER, None)]:
        if key is None or wanted[key] > 0 or key.file not in renewed:
            lines.append(line)
        wanted.subtract([key] if key else [])
    for finding in findings:
        if wanted[key := _key_of(finding)] > 0:
            wanted[key] -= 1
            name = Path(os.path.relpath(key.file, _whole(path.parent))).as_posix()
            code = " ".join(_COMMENTS.sub("", finding.source).split())
            lines.append(f"{'./' * name.startswith('#')}{name}: [{finding.id}] {code}".rstrip())
    write_file(path, "\n".join(lines) + "\n")
