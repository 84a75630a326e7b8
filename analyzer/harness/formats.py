"""Reads other tuners' timings: Kernel Tuner's cache files and results in the T4 format."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..problem.fields import Field
from ..problem.model import LOCAL_NAMES, Problem
from ..problem.space import as_column
from ..problem.tables import Table, read_lines

BLOCK_SIZE_NAMES = ("block_size_x", "block_size_y", "block_size_z")
T4_INVALIDITY = {
    "ok": "correct",
    "compile_failed": "compile",
    "launch_failed": "runtime",
    "crashed": "runtime",
    "wrong_result": "correctness",
    "timeout": "timeout",
}
_STATUS_OF = {word: status for status, word in reversed(T4_INVALIDITY.items())}
_STATUS_OF["CompilationFailedConfig"] = "compile_failed"
# Published T4 files have the spelling with one l.
_UNIT_MS = {
    **dict.fromkeys(("s", "seconds"), 1e3),
    **dict.fromkeys(("ms", "milliseconds", "miliseconds"), 1.0),
    **dict.fromkeys(("us", "microseconds"), 1e-3),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-6),
}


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
    text = "".join(read_lines(path))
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
    default_unit = document.get("metadata", {}).get("timeunit", "ms")
    for entry in document["results"]:
        time: Any = next((m for m in entry.get("measurements", ()) if m["name"].lower() == "time"), {})
        if (unit := (time.get("unit") or default_unit).lower()) not in _UNIT_MS:
            raise ValueError(f"unknown unit of time {unit!r}")
        outcome = entry["invalidity"]
        if outcome == "correct":
            outcome = time["value"] if time else fmean(entry["times"]["runtimes"])
        yield _result(entry["configuration"], outcome, _UNIT_MS[unit])


def _result(configuration: Mapping[str, Any], outcome: Any, unit_ms: float) -> _Result:
    """`outcome` is a time, or the name of a failure. Some files give failures a time of 1e20."""
    if isinstance(outcome, str) or not 0 < outcome < 1e20:
        return _Result(configuration, math.nan, _STATUS_OF.get(outcome, "launch_failed"))
    return _Result(configuration, outcome * unit_ms, "ok")


def _columns(path: Path, problem: Problem, values: Mapping[str, list[Any]]) -> dict[str, Array]:
    size_names = dict(zip(BLOCK_SIZE_NAMES, LOCAL_NAMES, strict=True))
    columns = {}
    for key, cells in values.items():
        name = key if key in problem.parameters else size_names.get(key, key)
        spellings = list(map(repr, cells))
        distinct = dict(zip(spellings, cells, strict=True))
        if name in problem.parameters or name in LOCAL_NAMES:
            settings = {text: Field(cell, f"{path}: {key}").setting() for text, cell in distinct.items()}
            columns[name] = as_column([settings[text] for text in spellings])
        elif len(distinct) > 1:
            raise InputError(f"{path}: {key} varies, but is not a parameter of the problem")
    if not columns:
        raise InputError(f"{path}: has none of the problem's parameters, and no work-group size")
    return columns
