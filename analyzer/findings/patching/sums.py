"""Moves the sums of one loop from global memory to private variables."""

import re
from collections.abc import Sequence

from ...frontend.tokens import is_identifier
from ...passes.domains import loops_of
from ...passes.facts import Facts
from ...passes.uniformity import varies_in_launch
from ..faults.sums import Sum
from ..finding import listed
from .text import Declined, Edit, Text

_ASSIGNING = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=|\+\+|--")
_KEYWORDS = ("if", "for", "while", "switch", "else", "do")
_QUALIFIERS = frozenset({"global", "const", "restrict", "*", "&"})
_HINTS = ("__attribute__", "_Pragma")


def overlap_of(sums: Sequence[Sum]) -> str:
    """What the patch takes for granted."""
    own = dict.fromkeys(each.store.access.buffer.name for each in sums)
    others = dict.fromkeys(b.name for each in sums for b in each.rivals if b.name not in own)
    names = [*own, *others]
    if len(own) > 1:
        return f"{listed(own)} must overlap no other of {listed(names)}"
    return f"{names[0]} must not overlap {' or '.join(others)}"


def private_sums(text: Text, facts: Facts, sums: Sequence[Sum]) -> list[Edit]:
    for each in sums:
        if each.store.access.buffer in each.rivals:
            raise Declined(
                f"the loop touches {each.store.access.buffer.name} elsewhere, perhaps at that cell"
            )
        if not each.is_unconditional:
            raise Declined("the store stands under a test, so its cell need not exist")
        if not _cell_exists(facts, each):
            raise Declined("some work-items may skip the loop, so their cell need not exist")
    first = text.at(
        next(loop.position for loop in facts.loops if loop.repeat.counter is sums[0].loop.counter)
    )
    if text.words[first] not in ("for", "while", "do"):
        raise Declined("a macro makes the loop")
    loop = range(first, text.statement_end(first) + 1)
    if {"return", "goto"} & {text.words[n] for n in loop}:
        raise Declined("the loop can be left by a return or a goto")
    if re.search(r"[\r\n]\s*#\s*(if|el|endif)", text.spelled(first, loop[-1])):
        raise Declined("the loop has an #if, whose other branches cannot be checked")
    edits: list[Edit] = []
    variables: dict[str, tuple[str, str]] = {}
    for each in sums:
        start, end = _target(text, loop, text.at(each.store.access.position))
        words, cell = text.words[start : end + 1], text.spelled(start, end)
        if cell not in (known for _, known in variables.values()):
            name = text.unused_name(f"{each.store.access.buffer.name}_sum", variables)
            variables[name] = _type_of(text, facts, each, words), cell
            edits += (text.replaced(n, n + end - start, name) for n in text.uses(words, loop))
    before = [f"{type_name} {name} = {cell};" for name, (type_name, cell) in variables.items()]
    before[0] += f" /* {overlap_of(sums)} */"
    return edits + _around(text, loop, before, [f"{cell} = {name};" for name, (_, cell) in variables.items()])


def _cell_exists(facts: Facts, each: Sum) -> bool:
    """Whether all that reach the loop enter it alike, or touch the cell anyway."""
    store = each.store
    loops = loops_of(store.domain[store.domain.index(each.loop) :])
    outside = store.domain[: -len(loops)]
    return not any(varies_in_launch(limit) for loop in loops for limit in loop.limits) or any(
        (s.access.buffer, s.address, s.domain)
        == (store.access.buffer, store.address, outside[: len(s.domain)])
        for s in facts.sites
    )


def _target(text: Text, loop: range, token: int) -> tuple[int, int]:
    """The first and last token of what is assigned to there."""
    for operator in (n for n in loop if n > token and _ASSIGNING.fullmatch(text.words[n])):
        start = operator
        while True:
            before, is_name = text.word(start - 1), is_identifier(text.words[start])
            if before in (")", "]") and not is_name and text.words[start] != "(":
                start = text.partner(start - 1)
            elif before in (".", "->") or (not is_name and is_identifier(before) and before not in _KEYWORDS):
                start -= 1
            else:
                break
        start -= text.word(start - 1) == "*"
        if start <= token:
            return start, operator - 1
    raise Declined("a macro or a function makes the store")


def _type_of(text: Text, facts: Facts, each: Sum, words: Sequence[str]) -> str:
    """As the argument's declaration spells it, so that it follows a typedef or a macro."""
    access = each.store.access
    is_whole = any(a.buffer is access.buffer and a.bytes == access.bytes for a in facts.kernel.arguments)
    if is_whole and access.buffer.name in words and not {".", "->"} & set(words):
        declared = text.at(access.buffer.position)
        start = next(n for n in range(declared, 0, -1) if text.words[n - 1] in ("(", ","))
        kept = [word for word in text.words[start:declared] if word.strip("_") not in _QUALIFIERS]
        if kept and all(map(is_identifier, kept)) and (len(kept) == 1 or kept[0] in ("unsigned", "signed")):
            return " ".join(kept)
    if facts.kernel.language != "opencl":
        return "auto"
    return f"{access.values[0].type}{len(access.values) if len(access.values) > 1 else ''}"


def _around(text: Text, loop: range, before: list[str], after: list[str]) -> list[Edit]:
    first, last = loop[0], loop[-1]
    while text.word(first - 1) == ")" and text.word(text.partner(first - 1) - 1) in _HINTS:
        first = text.partner(first - 1) - 1
    braces = text.word(first - 1) not in (";", "{", "}")
    if not text.starts_line(first):
        opening, closing = " ".join(["{"] * braces + before), " ".join(after + ["}"] * braces)
        return [
            (text.start(first), text.start(first), f"{opening} "),
            (text.end(last), text.end(last), f" {closing}"),
        ]
    line, indent, newline = text.tokens[first].position.line, text.indent(first), text.newline
    while line > 1 and re.match(r"\s*#\s*pragma", text.lines[line - 2]):
        line -= 1
    closing = "".join(newline + indent + each for each in after)
    closing += f"{newline}{text.indent(first - 1)}}}" * braces
    # A comment at the end of the loop's last line stays there.
    rest = re.compile(r"[ \t]*//[^\r\n\\]*(?=[\r\n])").match(text.source.text, text.end(last))
    end = rest.end() if rest else text.end(last)
    return [
        (text.end(first - 1), text.end(first - 1), " {" * braces),
        (text.line_start(line), text.line_start(line), "".join(indent + each + newline for each in before)),
        (end, end, closing),
    ]
