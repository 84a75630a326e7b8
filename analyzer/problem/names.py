"""What the names in a problem's expressions stand for, and what to call a candidate."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..arrays import Array
from ..frontend.options import definitions
from .model import GLOBAL_NAMES, LOCAL_NAMES, Candidates, Problem

_REAL = re.compile(r"([+-]?(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[+-]?\d+)?)f?", re.IGNORECASE)


def parse_number(text: str) -> int | float | str:
    """The number that `text` spells, also as C writes a float, or else the text."""
    with suppress(ValueError):
        return int(text, 0)
    return float(real[1]) if (real := _REAL.fullmatch(text.strip())) else text


def constants_of(problem: Problem) -> dict[str, Any]:
    """The names with one value in all candidates: numeric arguments, macros set by -D, and defines."""
    numbers = {name: value for name, value in problem.args.items() if isinstance(value, int | float)}
    macros = dict(definitions(problem.program))
    return numbers | {name: parse_number(text) for name, text in macros.items() if text is not None}


def size_columns(names: tuple[str, ...], sizes: Array) -> dict[str, Array]:
    return dict(zip(names, sizes.T, strict=True))


def columns_of(candidates: Candidates) -> dict[str, Array]:
    """Each parameter, `local_x`... and `global_x`..."""
    local = size_columns(LOCAL_NAMES, candidates.local_size)
    return {**candidates.settings, **local, **size_columns(GLOBAL_NAMES, candidates.global_size)}


def names_of(problem: Problem, candidates: Candidates) -> dict[str, Any]:
    """Everything that an expression may read, for `evaluate`."""
    return constants_of(problem) | columns_of(candidates)


def free_sizes(problem: Problem) -> tuple[str, ...]:
    """Those of `local_x`... that a table needs beside the parameters to tell its rows apart."""
    return (
        LOCAL_NAMES[: len(problem.global_size)]
        if problem.local_size is None or not problem.parameters
        else ()
    )


def key_columns(problem: Problem, candidates: Candidates, rows: Sequence[int]) -> dict[str, list[Any]]:
    """These rows as a table names them: by their parameters and free sizes."""
    every = columns_of(candidates)
    return {name: every[name][list(rows)].tolist() for name in (*problem.parameters, *free_sizes(problem))}


def spell_shape(size: Array | Sequence[int]) -> str:
    """Such as '32x8'."""
    return "x".join(map(str, size))


def shape_text(problem: Problem, size: Array | Sequence[int]) -> str:
    """One size in the dimensions of the launch."""
    return spell_shape(size[: len(problem.global_size)])


def spelled(values: Mapping[str, Any]) -> str:
    """Such as 'TILE=2 TYPE=float'."""
    return " ".join(f"{name}={value}" for name, value in values.items())


def label(problem: Problem, candidates: Candidates, row: int) -> str:
    """Such as '32x8 TILE=2'."""
    settings = {name: column[row] for name, column in candidates.settings.items()}
    return f"{shape_text(problem, candidates.local_size[row])} {spelled(settings)}".rstrip()
