"""Reads tables of candidates, with or without their times, from CSV."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..files import read_text
from .fields import Field
from .model import GLOBAL_NAMES, LOCAL_NAMES, RESULT_NAMES, Problem
from .names import free_sizes, parse_number
from .space import MAX_CANDIDATES, as_column, count_rows
from .times import CellError, read_status, read_times

Reader = Callable[[str], Any]
Fields = list[tuple[str, Reader]]

MAX_TABLE_BYTES = 1 << 27
BLOCK_SIZE_NAMES = ("block_size_x", "block_size_y", "block_size_z")
"""Kernel Tuner's names for the work-group size."""
_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:[.,]0{1,2})?")
_GROUPED_DIGITS = re.compile(r"(?!\d+[.,]000$)[1-9]\d{0,2}(?:[.,'\u2019\s]\d{3}){1,5}")
"""Such as 1,024. But 1,000 could be 1."""
_NO_NUMBERS = re.compile(r"(?:\W*ms)?\W*", re.IGNORECASE)
"""A rule, or the row of units below a header."""
_NOT_PARAMETERS = {*GLOBAL_NAMES, *RESULT_NAMES, ""}


@dataclass(frozen=True, eq=False)
class Table:
    columns: Mapping[str, Array]
    """Parameters and `local_x`..., as `rows` for `enumerate_settings`."""
    time_ms: Array | None = None
    """NaN where a row has no time."""
    status: Array | None = None
    """`ok`, the name of a failure in lower case, or empty."""

    def __len__(self) -> int:
        return count_rows(self.columns)

    def outcomes(self, rows: Array) -> tuple[Array, Array]:
        """These rows' statuses, or "", and their times, which are NaN where they did not run rightly."""
        assert self.time_ms is not None
        status = np.full(len(rows), "") if self.status is None else self.status[rows]
        return status, np.where(np.isin(status, ("ok", "")), self.time_ms[rows], np.nan)


def read_table(path: Path | str, problem: Problem) -> Table:
    """A .csv or .csv.gz file with a column for each parameter, or `local_x`..."""
    lines = read_lines(Path(path))
    readers: dict[str, Reader] = dict.fromkeys(LOCAL_NAMES, _integer)
    for name, values in problem.parameters.items():
        is_text = any(isinstance(value, str) for value in values)
        readers[name] = cache(partial(_text, spelling=spellings(map(str, values)))) if is_text else _integer
    free = zip(BLOCK_SIZE_NAMES, free_sizes(problem), strict=False)
    aliases = {name: size for name, size in free if name not in readers}
    start, delimiter, header = find_header(path, lines, [*readers, *aliases])
    header = [aliases[name] if name in aliases and aliases[name] not in header else name for name in header]
    lines = lines[start:]
    readers |= {"time_ms": str, "status": read_status}
    _check_header(path, problem, header, readers)
    fields = [(name, readers.get(name, _ignored)) for name in header]
    records = _read_clean(lines, delimiter, fields)
    if records is None:
        records = np.fromiter(_read_cells(path, lines, start, delimiter, fields), _record_type(fields))
    if not len(records):
        raise InputError(f"{path}: no rows below the header")
    cells = {name: records[field] for name, field in zip(header, records.dtype.names or (), strict=True)}
    try:
        time_ms = read_times(cells.pop("time_ms").tolist(), delimiter) if "time_ms" in cells else None
    except CellError as error:
        line = _line_of(error.cell, header.index("time_ms"), lines, delimiter)
        raise InputError(f"{path}:{start + line}: time_ms: {error}") from None
    columns = {
        name: column.astype(str if column.dtype.hasobject else column.dtype)
        for name, column in cells.items()
        if name in readers
    }
    status = columns.pop("status", None)
    return Table(columns, time_ms, status)


def as_rows(candidates: Path | str | Table | Mapping[str, Any], problem: Problem) -> Mapping[str, Array]:
    """The columns of a table, given as a file or by name."""
    if isinstance(candidates, Path | str):
        return read_table(candidates, problem).columns
    if isinstance(candidates, Table):
        return candidates.columns
    columns = {
        name: as_column([cell.setting() for cell in column.items()])
        for name, column in Field(candidates, "candidates").entries()
    }
    if len({len(column) for column in columns.values()}) != 1 or not count_rows(columns):
        raise InputError("candidates: expected columns of one length, with at least one row")
    return columns


def read_lines(path: Path) -> list[str]:
    lines = io.StringIO(read_text(path, MAX_TABLE_BYTES)).readlines()
    if len(lines) > MAX_CANDIDATES + _TITLE_LINES:
        raise InputError(f"{path}: more rows than the limit of {MAX_CANDIDATES:,}")
    return lines


def spellings(known: Iterable[str]) -> Callable[[str], str]:
    """Gives a word the letter case, and a number the digits, that it has in the problem."""

    def fold(word: str) -> int | float | str:
        return parse_number(word.lower().replace(",", "."))

    exact = dict.fromkeys(known)
    folded = {fold(word): word for word in exact}
    return lambda word: word if word in exact else folded.get(fold(word), word)


def find_header(path: Path | str, lines: list[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter, and the column names as the problem spells them."""
    known = [*wanted, "time_ms", "status"]
    spelling = spellings(known)

    def names(line: str, delimiter: str) -> list[str]:
        cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
        return [spelling(re.sub(r"\W+", " ", cell).strip().replace(" ", "_")) for cell in cells]

    options = [(n, d, names(line, d)) for n, line in enumerate(lines[:_TITLE_LINES], 1) for d in _DELIMITERS]
    number, delimiter, header = max(options, key=lambda o: len(set(known) & set(o[2])), default=(0, "", []))
    if set(wanted).isdisjoint(header):
        raise InputError(f"{path}: no header row; expected columns among {', '.join(wanted)}")
    if twice := [name for name in known if header.count(name) > 1]:
        raise InputError(f"{path}:{number}: the column {twice[0]} appears twice")
    return number, delimiter, header


def _check_header(path: Path | str, problem: Problem, header: list[str], known: Mapping[str, Reader]) -> None:
    if missing := [n for n, values in problem.parameters.items() if len(values) > 1 and n not in header]:
        raise InputError(f"{path}: no column for the parameter {', '.join(missing)}")
    if unknown := [name for name in header if name not in known and name.lower() not in _NOT_PARAMETERS]:
        warnings.warn(f"{path}: ignoring columns that are not parameters: {', '.join(unknown)}", stacklevel=3)


def _record_type(fields: Fields) -> np.dtype[Any]:
    return np.dtype([("", "i8" if read is _integer else "O") for _, read in fields])


def _read_clean(lines: list[str], delimiter: str, fields: Fields) -> Array | None:
    """The records at numpy's speed, or None if any line needs a closer look."""
    converters: Any = {place: read for place, (_, read) in enumerate(fields) if read not in (_integer, str)}
    try:
        with warnings.catch_warnings(action="error"):
            return np.loadtxt(
                lines, _record_type(fields), None, delimiter, converters, quotechar='"', ndmin=1
            )
    except (ValueError, Warning):
        return None


def _read_cells(
    path: Path | str, lines: list[str], start: int, delimiter: str, fields: Fields
) -> Iterator[tuple[Any, ...]]:
    rows, name = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), ""
    has_numbers = any(read is _integer for _, read in fields)
    try:
        for row in rows:
            text = "".join(row).strip()
            if not text or (has_numbers and _NO_NUMBERS.fullmatch(text)) or row[0].startswith("#"):
                continue
            if "".join(row[len(fields) :]).strip():
                raise ValueError(f"{len(row)} cells where the header has {len(fields)}")
            record = []
            for (name, read), cell in zip(fields, chain(row, repeat("")), strict=False):  # noqa: B007
                record.append(read(cell))
            name = ""
            yield tuple(record)
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}:{start + rows.line_num}: {name and name + ': '}{error}") from None


def _line_of(cell: str, place: int, lines: list[str], delimiter: str) -> int:
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return next((rows.line_num for row in rows if "".join(row[place : place + 1]).strip() == cell.strip()), 0)


@lru_cache(maxsize=4096)
def _integer(cell: str) -> int:
    if _GROUPED_DIGITS.fullmatch(cell.strip()):
        return int(re.sub(r"\D", "", cell))
    if not (match := _WHOLE_NUMBER.fullmatch(cell.strip())):
        raise ValueError(f"expected a whole number in plain digits, found {cell!r:.40}")
    return int(match[1])


def _text(cell: str, spelling: Callable[[str], str]) -> str:
    if not (text := cell.strip()) or not text.isprintable():
        raise ValueError(f"expected a value, found {cell!r:.40}")
    # Undoes the apostrophe that keeps a spreadsheet from reading our own output as a formula.
    return spelling(re.sub(r"^'(?=[=+@-])", "", text))


def _ignored(cell: str) -> None:
    return None
