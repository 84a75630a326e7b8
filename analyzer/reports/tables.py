"""Writes tables as aligned text or CSV, and documents as JSON."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, Literal, TextIO

import numpy as np

from ..arrays import Array, distinct_rows

Format = Literal["text", "json", "csv"]
_Column = tuple[list[str], Array]
"""The text of each distinct value, and each row's place among those."""

SCHEMA = 1
_CHUNK_ROWS = 1 << 14
_FLOAT = "%.7g"
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d*)?(e[+-]?\d+)?%?")


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned lines. Numbers go to the right, and a column with no content is left out."""
    cells = [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows]
    columns = []
    for title, *column in zip(header, *cells, strict=True):
        if filled := [cell for cell in column if cell]:
            justify = str.rjust if all(map(_NUMBER.fullmatch, filled)) else str.ljust
            width = max(map(len, [title, *filled]))
            columns.append([justify(cell, width) for cell in [title, *column]])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def significant(value: float | None, digits: int = 4) -> str:
    """A number to so many significant digits, without an exponent."""
    if value is None:
        return ""
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value) or 1)))}f}"


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def write_rows(
    out: TextIO, key: str, header: Sequence[str], rows: Sequence[Sequence[Any]], form: Format
) -> None:
    """One plain table in any format. In JSON its rows are objects, listed under `key`."""
    if form == "json":
        write_json(out, {key: [dict(zip(header, row, strict=True)) for row in rows]})
    elif form == "csv":
        write_csv(out, {name: [row[place] for row in rows] for place, name in enumerate(header)})
    else:
        write_text(out, text_table(header, rows))


def write_text(out: TextIO, *paragraphs: Sequence[str]) -> None:
    out.write("\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n")


def write_csv(out: TextIO, columns: Mapping[str, Array | Sequence[Any]]) -> None:
    """None and NaN give empty cells, and truth values 1 and 0."""
    out.write(",".join(map(_csv_cell, columns)) + "\n")
    for start in range(0, max(map(len, columns.values()), default=0), _CHUNK_ROWS):
        parts = _joined(_csv_column(column[start : start + _CHUNK_ROWS]) for column in columns.values())
        cells = (np.array(texts, object).take(codes).tolist() for texts, codes in parts)
        out.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def _csv_column(column: Array | Sequence[Any]) -> _Column:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        first, codes = distinct_rows([column], len(column))
        text = f"{_FLOAT if column.dtype.kind == 'f' else '%d'}," * len(first) % tuple(column[first].tolist())
        return text.replace("nan", "").split(",")[:-1], codes
    values = column.tolist() if isinstance(column, np.ndarray) else column
    code_of = {value: code for code, value in enumerate(set(values))}
    return list(map(_csv_cell, code_of)), np.fromiter(map(code_of.__getitem__, values), np.intp)


def _joined(columns: Iterator[_Column]) -> Iterator[_Column]:
    """Neighbours with few values become one column, which leaves less to do for each row."""
    texts, codes = next(columns)
    for others, its_codes in columns:
        if len(texts) * len(others) <= len(codes) // 16:
            texts, codes = [f"{a},{b}" for a in texts for b in others], codes * len(others) + its_codes
        else:
            yield texts, codes
            texts, codes = others, its_codes
    yield texts, codes


def _csv_cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else _FLOAT % value
    if isinstance(value, int) or value is None:
        return "" if value is None else str(int(value))
    text = str(value)
    # A spreadsheet would run such a cell as a formula.
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def write_json(out: TextIO, document: Mapping[str, Any]) -> None:
    """An object with `schema` first. Lists and iterators at its top level are written an entry a line."""
    encode = json.JSONEncoder(default=_plain, allow_nan=False).encode
    out.write(f'{{\n "schema": {SCHEMA}')
    for key, value in document.items():
        out.write(f",\n {encode(key)}: ")
        if isinstance(value, list | tuple | Iterator):
            out.write("[")
            out.writelines(f"{',' if n else ''}\n  {encode(entry)}" for n, entry in enumerate(value))
            out.write("]")
        else:
            out.write(encode(value))
    out.write("\n}\n")


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return vars(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    return dict(value)
