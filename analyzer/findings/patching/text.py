"""A user's source as it was saved: its tokens, the statements that they make, and edits to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from ...errors import Position
from ...frontend.source import Source
from ...frontend.tokens import is_identifier, scan

Edit = tuple[int, int, str]
"""The text that replaces the characters from one offset to another."""

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LINE_END = re.compile(r"\r\n?|\n")


class Declined(Exception):
    """Why there is no patch for a finding."""


class Text:
    """Tokens are named by their number. Those of directives are left out."""

    def __init__(self, source: Source) -> None:
        self.source = source
        # Bytes split at exactly the line ends that the front end knows.
        lines = source.text.encode("utf-8", "surrogateescape").splitlines(keepends=True)
        self.lines = [line.decode("utf-8", "surrogateescape") for line in lines]
        self._line_starts = list(accumulate(map(len, self.lines), initial=0))
        self.tokens = [token for item in scan(source) if item.directive is None for token in item.tokens()]
        self.words = [token.text for token in self.tokens]
        self.newline = found[0] if (found := _LINE_END.search(source.text)) else "\n"

    def start(self, token: int) -> int:
        _, line, column = self.tokens[token].position
        return self._line_starts[line - 1] + column - 1

    def end(self, token: int) -> int:
        return self.start(token) + len(self.words[token])

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def spelled(self, first: int, last: int) -> str:
        return self.source.text[self.start(first) : self.end(last)]

    def replaced(self, first: int, last: int, new: str) -> Edit:
        return self.start(first), self.end(last), new

    def edited(self, edits: Iterable[Edit]) -> str:
        text = self.source.text
        for start, end, new in sorted(set(edits), reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def word(self, token: int) -> str:
        return self.words[token] if 0 <= token < len(self.words) else ""

    def at(self, position: Position) -> int:
        found = next((n for n, token in enumerate(self.tokens) if token.position == position), None)
        if found is None:
            raise Declined("its place is in another file, or after a #line")
        return found

    def indent(self, token: int) -> str:
        """Of its line."""
        line = self.lines[self.tokens[token].position.line - 1]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def starts_line(self, token: int) -> bool:
        return self.tokens[token].position.column == len(self.indent(token)) + 1

    def partner(self, token: int) -> int:
        """The bracket that closes or opens this one."""
        own = self.word(token)
        other = _CLOSERS.get(own) or next((a for a, b in _CLOSERS.items() if b == own), None)
        depth = 0
        for n in range(token, len(self.words)) if own in _CLOSERS else range(token, -1, -1):
            depth += (self.words[n] == own) - (self.words[n] == other)
            if other and not depth:
                return n
        raise Declined("macros or #if hide the shape of the statement")

    def next(self, word: str, token: int) -> int:
        """The first such token from here on, outside the brackets that open on the way."""
        while self.word(token) != word:
            if not self.word(token):
                raise Declined("macros or #if hide the shape of the statement")
            token = (self.partner(token) if self.words[token] in _CLOSERS else token) + 1
        return token

    def statement_end(self, token: int) -> int:
        match self.word(token):
            case "{":
                return self.partner(token)
            case "for" | "while" | "switch" | "__attribute__" | "_Pragma":
                return self.statement_end(self.partner(token + 1) + 1)
            case "if":
                end = self.statement_end(self.partner(token + 1) + 1)
                return self.statement_end(end + 2) if self.word(end + 1) == "else" else end
            case "do":
                return self.next(";", self.statement_end(token + 1) + 1)
        return self.next(";", token)

    def body_of(self, name: int) -> range:
        """Of the function with this name, with its braces."""
        first = self.next("{", name)
        return range(first, self.partner(first) + 1)

    def blocks_around(self, token: int) -> Iterator[int]:
        """Their opening braces, innermost first."""
        while (token := token - 1) >= 0:
            if self.words[token] == "}":
                token = self.partner(token)
            elif self.words[token] == "{":
                yield token

    def headings_around(self, token: int) -> set[str]:
        """The words that introduce the blocks around it."""
        words = set()
        for n in self.blocks_around(token):
            while self.word(n := n - 1) not in ("", ";", "{", "}"):
                words.add(self.words[n])
        return words

    def uses(self, words: Sequence[str], within: range) -> list[int]:
        """Where these words start, other than as a member."""
        return [
            n
            for n in within
            if self.words[n : n + len(words)] == words and self.word(n - 1) not in (".", "->")
        ]

    def unused_name(self, wish: str, taken: Iterable[str] = ()) -> str:
        names = {*re.findall(r"\w+", self.source.text), *taken}
        wish = wish if is_identifier(wish) else "sum"
        return next(name for n in range(len(names) + 1) if (name := wish + str(n + 1) * (n > 0)) not in names)
