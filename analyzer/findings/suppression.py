"""The comment that suppresses findings on its line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from ..frontend.tokens import split_lines
from .finding import KINDS, Finding

_COMMENT = re.compile(r"(?://|/\*).*?\bwgprune\s*:\s*ignore(?![\w-])\s*(?:\[([^\]]*)\]?|(.*))", re.IGNORECASE)
_ID = re.compile(r"[\w-]+")


def unsuppressed(findings: Iterable[Finding], files: Mapping[str, str]) -> Iterator[Finding]:
    """Each with the text of its line."""
    lines_of = cache(lambda name: split_lines(files.get(name, "")))
    for finding in findings:
        file, number, _ = finding.position
        line = "".join(lines_of(file)[number - 1 : number])
        if not any(_covers(comment, finding.id) for comment in _COMMENT.finditer(line)):
            yield replace(finding, source=line.strip())


def _covers(comment: re.Match[str], id_: str) -> bool:
    """Without brackets it covers all, unless the words after it name some."""
    bracketed, words = (set(_ID.findall((text or "").lower())) for text in comment.groups())
    return id_.lower() in bracketed | words or (comment[1] is None and words.isdisjoint(KINDS))
