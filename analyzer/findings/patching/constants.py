"""Turns double constants into floats."""

import re
from collections.abc import Iterable

from ...errors import Position
from .text import Declined, Edit, Text


def float_constants(text: Text, positions: Iterable[Position], language: str) -> list[Edit]:
    """A macro is cast where it is used, since other code may want it as a double."""
    edits = []
    for token in map(text.at, positions):
        word = text.words[token]
        if "template" in text.headings_around(token):
            raise Declined("other instances of the template may want a double")
        if re.match(r"\.?\d", word):
            new = f"{word}f"
        elif text.word(token + 1) == "(":
            raise Declined(f"the constant is inside the macro {word}")
        else:
            new = f"{word}_F" if language == "opencl" and word.startswith("M_") else f"(float){word}"
        edits.append(text.replaced(token, token, new))
    return edits
