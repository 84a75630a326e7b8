"""Finds the measured tables in a folder, and loads each with its problem and device."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array, distinct_rows, split_by
from ..errors import InputError
from ..estimate.constants import Fit
from ..estimate.fitting import Sample
from ..hardware.catalogue import best_match, device_names, load_device
from ..hardware.device import Device
from ..problem.loading import load_problem
from ..problem.model import LOCAL_NAMES, Candidates, Problem
from ..problem.names import columns_of
from ..problem.space import count_rows
from ..problem.tables import Table, find_header, read_lines, read_table
from ..search.study import Study
from .formats import read_results

INDEX = "tables.csv"
SCORES = "scores"
"""The stem of the files that `evaluate` writes, perhaps among the tables."""
_PROBLEM_FILES = ("problem.toml", "problem.json")
_SUFFIXES = (".csv.gz", ".csv", ".json.gz", ".json")
_GUESSED_LENGTHS = {"data-dependent-loop", "data-dependent-exit", "unbounded-loop"}
"""With these assumptions, an error in the level of the times says nothing about the device."""
_TRUTH = dict.fromkeys(("", "1", "1.0", "true", "yes"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no"), False
)


@dataclass(frozen=True, eq=False)
class Timings:
    """A table's distinct rows that ran or did not compile, in an order that owes nothing to time."""

    problem: Problem
    device: Device
    rows: Mapping[str, Array]
    time_ms: Array
    """NaN where the row did not compile."""

    def study(self, fit: Fit | None = None) -> Study:
        return Study(self.problem, self.device, self.rows, fit=fit)

    def places_of(self, candidates: Candidates) -> Array:
        """Each candidate's row here."""
        if len(candidates) > len(self.time_ms):
            raise InputError("no column local_x to say which work-group size each time is of")
        return places_in(self.rows, candidates)

    def times_of(self, candidates: Candidates) -> Array:
        return np.asarray(self.time_ms[self.places_of(candidates)])


@dataclass(frozen=True)
class Measured:
    """One problem's timings on one device."""

    name: str
    """`case/device`."""
    family: str
    device: str
    absolute: bool
    """False if only the order of the times can be trusted."""
    problem_file: Path
    table_file: Path

    def load(self) -> Timings:
        problem = load_problem(self.problem_file)
        if self.table_file.name.lower().endswith((".json", ".json.gz")):
            table, reported = read_results(self.table_file, problem)
        else:
            table, reported = read_table(self.table_file, problem), ""
        description = self.table_file.with_name(f"{self.device}.toml")
        device = load_device(description) if description.exists() else device_called(self.device, reported)
        return Timings(problem, device, *_distinct_times(self.table_file, table))

    def sample(self) -> Sample:
        """What `fit` needs of this table."""
        timings = self.load()
        study = timings.study()
        time_ms = timings.times_of(study.space.launches.candidates)
        absolute = self.absolute and _GUESSED_LENGTHS.isdisjoint(each.id for each in study.assumptions)
        return Sample.of(self.name, self.family, timings.device, study.workload, time_ms, absolute)


def find_tables(folder: str | Path, only: str | None = None) -> list[Measured]:
    """The tables that the folder's tables.csv lists, or else all that lie beside a problem file.

    `only` is a regular expression that `case/device` must contain. No table is read.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    try:
        pattern = re.compile(only or "")
    except re.error as error:
        raise InputError(f"only: {only!r} is not a regular expression: {error}") from None
    if (folder / INDEX).exists():
        tables = list(_listed(folder))
    else:
        own, above = folder.resolve(), folder.resolve().parent
        tables = [t for t in _listed(above) if t.table_file.parent == own] if (above / INDEX).exists() else []
        tables = tables or [t for case in (folder, *sorted(folder.glob("*/"))) for t in _unlisted(case)]
    if not tables:
        raise InputError(f"{folder}: no tables; expected {INDEX}, or timings beside a problem.toml")
    if not (chosen := [table for table in tables if pattern.search(table.name)]):
        raise InputError(f"only: {only!r} matches no table; their names are like {tables[0].name}")
    return chosen


def places_in(rows: Mapping[str, Array], candidates: Candidates) -> Array:
    """The row that each candidate was made from."""
    count, columns = count_rows(rows), columns_of(candidates)
    joined = (np.concatenate([column, columns[name]]) for name, column in rows.items())
    first, inverse = distinct_rows(joined, count + len(candidates))
    return np.asarray(first[inverse[count:]])


def device_called(name: str, reported: str = "") -> Device:
    """The catalogue's device with this name, or else the one that drivers call by either name."""
    try:
        return load_device(name)
    except InputError:
        labels = [reported, name.replace("_", " ")]
        if listed := reported if reported in device_names() else best_match(device_names(), labels):
            return load_device(listed)
        raise


def _listed(folder: Path) -> Iterator[Measured]:
    path = folder / INDEX
    lines = read_lines(path)
    start, delimiter, header = find_header(path, lines, ["case", "device", "family", "absolute"])
    rows, seen = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), set()
    try:
        for row in rows:
            entry = dict(zip(header, map(str.strip, row), strict=False))
            case, device, absolute = (entry.get(key, "") for key in ("case", "device", "absolute"))
            if not "".join(row).strip() or row[0].startswith("#") or (case, device) in seen:
                continue
            if not (case and device):
                raise ValueError("expected a case and a device")
            if absolute.lower() not in _TRUTH:
                raise ValueError(f"absolute: expected 1 or 0, found {absolute!r:.40}")
            seen.add((case, device))
            files = _first(folder / case, _PROBLEM_FILES), _first(folder / case, _SUFFIXES, device)
            family = entry.get("family") or case
            yield Measured(f"{case}/{device}", family, device, _TRUTH[absolute.lower()], *files)
    except (ValueError, csv.Error, OSError) as error:
        raise InputError(f"{path}:{start + rows.line_num}: {error}") from None


def _unlisted(folder: Path) -> Iterator[Measured]:
    problem_file, case = _first(folder, _PROBLEM_FILES), folder.resolve().name
    if not problem_file.exists():
        return
    stems = {path.name.removesuffix(suffix) for suffix in _SUFFIXES for path in folder.glob(f"*{suffix}")}
    if (folder / f"{SCORES}.txt").exists() and (folder / f"{SCORES}.json").exists():
        stems.discard(SCORES)
    for stem in sorted(stems - {"problem"}):
        # DEVICE.predictions.csv.gz and the like accompany a table.
        if not stem.startswith(".") and stem.rpartition(".")[0] not in stems:
            yield Measured(f"{case}/{stem}", case, stem, True, problem_file, _first(folder, _SUFFIXES, stem))


def _first(folder: Path, endings: tuple[str, ...], stem: str = "") -> Path:
    """The first of these files that exists, or else the first, for the message that it is missing."""
    paths = [folder / f"{stem}{ending}" for ending in endings]
    return next(filter(Path.exists, paths), paths[0])


def _distinct_times(path: Path, table: Table) -> tuple[dict[str, Array], Array]:
    """A row that was timed more than once has the median of its times."""
    if table.time_ms is None:
        raise InputError(f"{path}: no column time_ms")
    status, all_ms = table.outcomes(np.arange(len(table)))
    ran = np.isfinite(all_ms)
    if not ran.any():
        raise InputError(f"{path}: no row has a time")
    # Sorted, so that ties are not broken by an order that the times may have decided.
    names = sorted(table.columns, key=lambda name: (name in LOCAL_NAMES, name))
    usable = np.flatnonzero(ran | (status == "compile_failed"))
    first, inverse = distinct_rows((table.columns[name][usable] for name in names), len(usable))
    timed = ran[usable]
    places, times = inverse[timed], all_ms[usable][timed]
    time_ms = np.full(len(first), np.nan)
    time_ms[places] = times
    repeated = np.bincount(places)[places] > 1
    for place, members in split_by(places[repeated]):
        time_ms[place] = np.median(times[repeated][members])
    return {name: column[usable[first]] for name, column in table.columns.items()}, time_ms
