"""Sets a work-group size attribute on a kernel in the user's own text, and changes nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pycparser import c_ast

from ..errors import InputError, SourceError
from ..frontend.source import Source
from ..frontend.tokens import Token, closing, scan
from ..hardware.device import Device
from ..problem.model import Problem
from .analysis import read_kernels
from .patching.text import Edit, Text
from .reading import Reading

HINT, REQUIRED = "work_group_size_hint", "reqd_work_group_size"


class Rewriter:
    """For the problem's last source, whose text is as it was saved. Every result is read back."""

    def __init__(self, problem: Problem, device: Device, attribute: str) -> None:
        self._problem, self._device, self._attribute = problem, device, attribute
        self._source = problem.program.sources[-1]
        self._text = Text(self._source)
        self._tokens = self._text.tokens
        self._macros = [item.tokens() for item in scan(self._source) if item.directive == "define"]

    def rewritten(self, reading: Reading, size: tuple[int, ...]) -> str:
        kernel = reading.facts.kernel
        names = list(self._names(reading))
        definition = next((n for n in names if self._tokens[n].position == kernel.position), None)
        if definition is None:
            cause = f"{kernel.name} is defined outside the file to write, or after a #line"
            raise SourceError(cause, kernel.position)
        call = f"{self._attribute}({', '.join(map(str, size))})"
        found = [edit for name in names for edit in self._existing(self._heading(name), call)]
        blanked = [(start, end, new.replace(self._attribute, "unused")) for start, end, new in found]
        if any(self._sizes_after(blanked)):
            cause = f"a macro or a header gives {kernel.name} its {self._attribute}; change it there"
            raise SourceError(cause, kernel.position)
        for edits in (found, [*found, self._insertion(definition, f"__attribute__(({call}))")]):
            if self._sizes_after(edits) == {size}:
                return self._text.edited(edits)
        raise SourceError(f"a macro defines {kernel.name}; add {call} inside it", kernel.position)

    def _names(self, reading: Reading) -> Iterator[int]:
        """The token that names the kernel in each of its declarations, or the macro that does."""
        nodes = (n.decl if isinstance(n, c_ast.FuncDef) else n for n in reading.variant.declarations)
        name = reading.facts.kernel.name
        places = {n.coord for n in nodes if getattr(n, "name", "") == name}
        return (index for index, token in enumerate(self._tokens) if token.position in places)

    def _heading(self, name: int) -> range:
        def ends(index: int) -> bool:
            return self._tokens[index].text in (";", "{", "}")

        start = next((index + 1 for index in reversed(range(name)) if ends(index)), 0)
        return range(start, next(filter(ends, range(name, len(self._tokens))), len(self._tokens)))

    def _existing(self, heading: range, call: str) -> Iterator[Edit]:
        """Replaces the attribute where it is spelled out, and macros that stand for it alone."""
        for index in heading:
            word = self._tokens[index].text
            if word.strip("_") == self._attribute:
                yield self._text.start(index), self._end(index), call
            elif self._is_only_the_attribute(word):
                yield self._text.start(index), self._end(index), f"__attribute__(({call}))"

    def _is_only_the_attribute(self, macro: str) -> bool:
        bodies = []
        for name, *rest in filter(None, self._macros):
            if name.text == macro:
                takes_arguments = rest and rest[0].text == "(" and not rest[0].spaced
                bodies.append(rest[closing(rest, 0) + 1 :] if takes_arguments else rest)

        def is_attribute(body: list[Token]) -> bool:
            start = [token.text.strip("_") for token in body[:5]]
            return (
                start == ["attribute", "(", "(", self._attribute, "("] and closing(body, 4) == len(body) - 3
            )

        return any(bodies) and all(is_attribute(body) for body in bodies if body)

    def _insertion(self, name: int, attribute: str) -> Edit:
        """After the keyword `__kernel`, or without one before the name or the macro call around it."""
        before = range(self._heading(name).start, name)
        if keywords := [index for index in before if self._tokens[index].text in ("__kernel", "kernel")]:
            at = self._text.start(keywords[-1]) + len(self._tokens[keywords[-1]].text)
            return at, at, f" {attribute}"
        calls = [i - 1 for i in before if self._tokens[i].text == "(" and closing(self._tokens, i) > name]
        at = self._text.start(min([*calls, name]))
        return at, at, f"{attribute} "

    def _end(self, index: int) -> int:
        """Of a word and any arguments."""
        last = closing(self._tokens, index + 1) if self._tokens[index + 1].text == "(" else index
        return self._text.start(last) + len(self._tokens[last].text)

    def _sizes_after(self, edits: Sequence[Edit]) -> set[tuple[int, ...] | None]:
        """The attribute's value in each variant of the edited kernel."""
        program = self._problem.program
        defines = dict(program.defines)
        if self._attribute == HINT:
            # The front end reads only the required size, so the hint takes its place.
            defines |= {REQUIRED: "unused", f"__{REQUIRED}__": "unused"}
            defines |= dict.fromkeys((HINT, f"__{HINT}__"), f"{REQUIRED}__")
        sources = (*program.sources[:-1], Source(self._source.name, self._text.edited(edits)))
        problem = replace(self._problem, program=replace(program, sources=sources, defines=defines))
        try:
            kernels = read_kernels(problem, self._device)
        except InputError:
            return set()
        return {reading.required_size for readings in kernels.values() for reading in readings}
