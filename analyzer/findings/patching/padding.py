"""Pads a local array where it is declared and, if it is flat, wherever it is indexed."""

from collections.abc import Iterator

from ..layouts import Conflict
from .text import Declined, Edit, Text

_LOOSER_THAN_A_SUM = frozenset({"<<", ">>", "&", "|", "^", "?", "<", ">", "<=", ">=", "==", "!="})
_CHANGING = frozenset({"++", "--", "=", "+=", "-="})


def paddings(text: Text, conflict: Conflict) -> Iterator[list[Edit]]:
    """The ways to try, neatest first."""
    access = conflict.site.access
    if not conflict.pad_bytes:
        raise Declined("no padding helps")
    if access.buffer.bytes is None:
        raise Declined(f"the host sets the size of {access.buffer.name}")
    name = text.at(access.buffer.position)
    sides = _subscripts(text, name)
    if not sides or text.words[name] != access.buffer.name:
        raise Declined(f"a macro or a type gives the shape of {access.buffer.name}")
    pitch, pad = (max(size // access.bytes, 1) for size in (conflict.pitch_bytes, conflict.pad_bytes))
    if len(sides) > 1:
        yield [_grown(text, sides[-1], pad)]
        return
    scope = range(sides[0].stop, text.partner(next(text.blocks_around(name), name + 1)))
    uses = [_subscripts(text, n) for n in text.uses([text.words[name]], scope)]
    if not all(uses):
        raise Declined(f"{access.buffer.name} is also used as a pointer")
    indices = [use[0] for use in uses]
    yield from _longer_rows(text, sides[0], indices, pitch, pad)
    if not any(text.words[n] in _CHANGING for index in indices for n in index):
        yield [_with_gaps(text, each, pitch, pad) for each in (sides[0], *indices)]


def _subscripts(text: Text, name: int) -> list[range]:
    """The tokens inside each pair of brackets after it."""
    found, last = [], name
    while text.word(last + 1) == "[":
        found.append(range(last + 2, last := text.partner(last + 1)))
    return [each for each in found if each]


def _grown(text: Text, side: range, pad: int) -> Edit:
    length = text.spelled(side[0], side[-1])
    if any(text.words[n] in _LOOSER_THAN_A_SUM for n in side):
        length = f"({length})"
    return text.replaced(side[0], side[-1], _plus(length, pad))


def _plus(length: str, pad: int) -> str:
    return str(int(length) + pad) if length.isdigit() and length[0] != "0" else f"{length} + {pad}"


def _longer_rows(text: Text, size: range, indices: list[range], pitch: int, pad: int) -> Iterator[list[Edit]]:
    """For indices such as `y * TILE + x`."""

    def factors(tokens: range, word: str) -> list[int]:
        return [n for n in tokens if text.words[n] == word and "*" in (text.word(n - 1), text.word(n + 1))]

    def longer(token: int) -> Edit:
        length = _plus(text.words[token], pad)
        return text.replaced(token, token, length if length.isdigit() else f"({length})")

    whole = text.spelled(size[0], size[-1])
    for word in dict.fromkeys([str(pitch), *(text.words[n] for n in reversed(size))]):
        edits = [longer(n) for index in indices for n in factors(index, word) if word[0].isalnum()]
        if edits and (own := factors(size, word)):
            yield [longer(own[-1]), *edits]
        elif edits and whole.isdigit() and word == str(pitch):
            yield [text.replaced(size[0], size[-1], str(-(-int(whole) // pitch) * (pitch + pad))), *edits]


def _with_gaps(text: Text, index: range, pitch: int, pad: int) -> Edit:
    own = text.spelled(index[0], index[-1])
    own = own if own.isdigit() or own.isidentifier() else f"({own})"
    return text.replaced(index[0], index[-1], f"{own} + {own} / {pitch}" + f" * {pad}" * (pad > 1))
