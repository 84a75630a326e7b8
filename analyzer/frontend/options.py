"""OpenCL build options: which words are macros, which are folders, and which are for the compiler alone."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import Position, SourceError
from .source import Program

Definition = tuple[str, str | None]
"""A macro's name, with any parameters, and its text; None for one that is undefined."""


def split_options(options: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each `-D`, `-U` and `-I` with its operand, attached or not, and any other word with an empty flag."""
    words = iter(options)
    for word in words:
        if word[:2] not in ("-D", "-U", "-I"):
            yield "", word
        elif operand := word[2:].strip() or next(words, ""):
            yield word[:2], operand
        else:
            raise SourceError(f"{word} needs an operand", Position("<options>", 1, 1), word)


def compiler_flags(program: Program) -> list[str]:
    return [word for flag, word in split_options(program.options) if not flag]


def include_folders(program: Program) -> list[Path]:
    return [program.folder / path.strip('"') for flag, path in split_options(program.options) if flag == "-I"]


def definitions(program: Program) -> Iterator[Definition]:
    """Those of the options and then the program's defines. Later ones win."""
    for flag, operand in split_options(program.options):
        if flag in ("-D", "-U"):
            yield definition(operand) if flag == "-D" else (operand, None)
    yield from ((name, macro_text(value)) for name, value in program.defines.items())


def definition(operand: str) -> tuple[str, str]:
    """Of `NAME=TEXT`, or of a bare `NAME`."""
    name, equals, text = operand.partition("=")
    return name, text if equals else "1"


def macro_text(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)
