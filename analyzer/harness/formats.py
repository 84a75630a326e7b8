"""Reads other tuners' timings: Kernel Tuner's cache files and results in the T4 format."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..files import read_text
from ..problem.fields import Field
from ..problem.model import LOCAL_NAMES, Problem, Setting
from ..problem.names import parse_number
from ..problem.space import as_column
from ..problem.tables import BLOCK_SIZE_NAMES, Table, spellings

MAX_RESULTS_BYTES = 1 << 29
T4_INVALIDITY = {
    "ok": "correct",
    "compile_failed": "compile",
    "launch_failed": "runtime",
    "crashed": "runtime",
    "wrong_result": "correctness",
    "unconfirmed": "correctness",
    "timeout": "timeout",
}
_STATUS_OF = {word: status for status, word in reversed(T4_INVALIDITY.items())}
_STATUS_OF["CompilationFailedConfig"] = "compile_failed"
# Published T4 files have the spelling with one l.
_UNIT_MS = {
    **dict.fromkeys(("s", "seconds"), 1e3),
    **dict.fromkeys(("ms", "milliseconds", "miliseconds"), 1.0),
    **dict.fromkeys(("us", "\u00b5s", "\u03bcs", "microseconds"), 1e-3),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-6),
}
_TIME_NAMES = ("time", "totalduration")
"""Of the measurement, in lower case: Kernel Tuner's, and that of KTT's converted results."""


class _Result(NamedTuple):
    configuration: Mapping[str, Any]
    time_ms: float
    status: str


def read_results(path: Path, problem: Problem) -> tuple[Table, str]:
    """A .json or .json.gz file's rows, and the device's name if the file has it."""
    document = _document(path)
    if not isinstance(document, dict) or document.keys().isdisjoint({"cache", "results"}):
        raise InputError(f"{path}: neither a Kernel Tuner cache nor T4 results")
    try:
        results = list((_cache_results if "cache" in document else _t4_results)(document))
        values = {n: [r.configuration[n] for r in results] for r in results[:1] for n in r.configuration}
        device = document.get("device_name") or document.get("metadata", {}).get("device", "")
    except KeyError as error:
        raise InputError(f"{path}: an entry lacks {error}") from None
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: a malformed entry: {error}") from None
    if not results:
        raise InputError(f"{path}: no results")
    _, time_ms, status = zip(*results, strict=True)
    return Table(_columns(path, problem, values), np.array(time_ms), np.array(status)), str(device)


def _document(path: Path) -> Any:
    text = read_text(path, MAX_RESULTS_BYTES)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        # An interrupted cache lacks its closing braces, and perhaps the end of its last line.
        for whole in (text, text.rstrip().rpartition("\n")[0]):
            with suppress(ValueError, RecursionError):
                return json.loads(whole.rstrip(", \n") + "}}")
        raise InputError(f"{path}: not valid JSON: {error}") from None


def _cache_results(document: Mapping[str, Any]) -> Iterator[_Result]:
    names = document["tune_params_keys"]
    for entry in document["cache"].values():
        # Older files have the error's name in place of the time.
        yield _result({name: entry[name] for name in names}, entry.get("__error__") or entry["time"], 1.0)


def _t4_results(document: Mapping[str, Any]) -> Iterator[_Result]:
    file_unit = document.get("metadata", {}).get("timeunit")
    for entry in document["results"]:
        outcome = entry["invalidity"].strip().lower()
        if outcome == "correct" and entry.get("correctness") == 0:
            outcome = "correctness"
        time, unit_ms = _t4_time(entry, file_unit) if outcome == "correct" else (outcome, 1.0)
        yield _result(entry["configuration"], time, unit_ms)


def _t4_time(entry: Mapping[str, Any], file_unit: str | None) -> tuple[Any, float]:
    """The time, and its unit in ms. `runtimes` have no unit of their own."""
    measurements = {m["name"].lower(): m for m in entry.get("measurements") or ()}
    if named := next((measurements[name] for name in _TIME_NAMES if name in measurements), None):
        time, units = named["value"], {named.get("unit") or file_unit or "ms"}
    else:
        of_time = {m["unit"] for m in measurements.values() if str(m.get("unit")).lower() in _UNIT_MS}
        time, units = entry["times"]["runtimes"], {file_unit} if file_unit else of_time or {"ms"}
    if len(units) > 1:
        raise ValueError(f"runtimes may be in {' or '.join(sorted(units))}; give metadata.timeunit")
    if (unit := units.pop().strip().lower()) not in _UNIT_MS:
        raise ValueError(f"unknown unit of time {unit!r}")
    return fmean(map(float, time)) if isinstance(time, list) else time, _UNIT_MS[unit]


def _result(configuration: Mapping[str, Any], outcome: Any, unit_ms: float) -> _Result:
    """`outcome` is a time, or the name of a failure. Some files give failures a time of 1e20."""
    if isinstance(outcome, str) and any(map(str.isdigit, outcome)):
        outcome = float(outcome)
    if outcome is None or isinstance(outcome, str) or not 0 < outcome < 1e20:
        return _Result(configuration, math.nan, _STATUS_OF.get(outcome, "launch_failed"))
    return _Result(configuration, outcome * unit_ms, "ok")


def _columns(path: Path, problem: Problem, values: Mapping[str, list[Any]]) -> dict[str, Array]:
    size_names = dict(zip(BLOCK_SIZE_NAMES, LOCAL_NAMES, strict=True))
    columns = {}
    for key, cells in values.items():
        name = key if key in problem.parameters else size_names.get(key, key)
        texts = list(map(repr, cells))
        distinct = dict(zip(texts, cells, strict=True))
        if name in problem.parameters or name in LOCAL_NAMES:
            known = problem.parameters.get(name, ())
            settings = {
                text: _setting(Field(cell, f"{path}: {key}"), known) for text, cell in distinct.items()
            }
            columns[name] = as_column([settings[text] for text in texts])
        elif len(distinct) > 1:
            raise InputError(f"{path}: {key} varies, but is not a parameter of the problem")
    if not columns:
        raise InputError(f"{path}: has none of the problem's parameters, and no work-group size")
    return columns


def _setting(cell: Field, known: Sequence[Setting]) -> Setting:
    """As the problem spells it. KTT writes values as text, and 2 as 2.000000."""
    text = str(cell.setting()).strip()
    if any(isinstance(value, str) for value in known):
        return spellings(map(str, known))(text)
    if not isinstance(number := parse_number(text), str) and number % 1 == 0:
        return cell.child(cell.where, int(number)).setting()
    raise cell.expected("a whole number")
