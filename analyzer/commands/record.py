"""`record`: time whole spaces into tables."""

import csv
import gzip
import io
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..confirm.bench import Bench
from ..confirm.builds import included_files
from ..confirm.confirmation import NO_MAJORITY, checking_notes, run_baseline
from ..confirm.export import problem_files
from ..confirm.identity import identify
from ..confirm.loop import is_safe, report
from ..confirm.results import Recording
from ..errors import InputError
from ..hardware.catalogue import device_names
from ..hardware.device import Device
from ..hardware.live import match
from ..problem.loading import Target, load_problem
from ..problem.model import LOCAL_NAMES, Problem
from ..problem.names import columns_of
from ..reports.tables import write_csv
from ..toml_text import toml_text
from .rank import Rows
from .tune import check_count, live_bench

_INDEX_COLUMNS = (
    "case",
    "family",
    "device",
    "rows",
    "api",
    "absolute",
    "repository",
    "licence",
    "published_by",
)


def record(
    targets: Target | Sequence[Target] | Mapping[str, Target],
    folder: str | Path,
    device: Device | str | Path | None = None,
    on: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    candidates: Rows | None = None,
    store: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    timeout_s: float | None = None,
    fresh: bool = False,
) -> tuple[Recording, ...]:
    """Times every legal candidate of each target, or `sample` of them, into a folder for `evaluate`.

    A mapping gives the cases their names. The other arguments are those of `tune`. An interrupted
    recording resumes from the store.
    """
    check_count("sample", sample)
    problems = {case: load_problem(target) for case, target in _cases(targets).items()}
    recordings = []
    for case, problem in problems.items():
        with live_bench(problem, device, on, candidates, store, progress, timeout_s, fresh) as bench:
            is_new = _prepare(Path(folder) / case, bench)
            notes = list(run_baseline(bench))
            rows = _time_rows(bench, sample, seed, progress)
            notes += [*checking_notes(bench, list(map(bench.job, rows))), *[NO_MAJORITY] * bench.undecided]
            with bench.store.turn(bench.live.index):
                table = _write_case(Path(folder), case, bench, rows, is_new)
            trials = tuple(map(bench.trial, rows))
            recordings.append(Recording(case, table, bench.ranking, bench.live, trials, tuple(notes)))
    return tuple(recordings)


def case_name(target: Target) -> str:
    if isinstance(target, Problem):
        return target.kernel or Path(target.program.sources[-1].name).stem.strip("<>")
    path = Path(target).resolve()
    return path.parent.name if path.name == "problem.toml" else path.stem


def _cases(targets: Target | Sequence[Target] | Mapping[str, Target]) -> Mapping[str, Target]:
    if not isinstance(targets, Mapping):
        listed = [targets] if isinstance(targets, Problem | Path | str) else targets
        targets = {case_name(target): target for target in listed}
        if len(targets) < len(listed):
            raise InputError("two targets have the same name; record them into different folders")
    for case in targets:
        if not re.fullmatch(r"\w[^/\\]*", case):
            raise InputError(f"{case!r} cannot name a case: start with a letter or digit, and use no slash")
    return targets


def _prepare(folder: Path, bench: Bench) -> bool:
    """Whether the case is new. Refuses, before any run, a folder whose tables are of another problem."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder.parent}: {error.strerror}") from None
    if not (folder / "problem.toml").exists():
        return True

    def traits(problem: Problem) -> tuple[Any, ...]:
        includes = included_files(problem.program, bench.ranking.candidates.settings, bench.ranking.device)
        key = identify(problem, problem.kernel or kernel, includes, bench.live).key
        return key, problem.pad, problem.restrictions, problem.parameters

    kernel = bench.ranking.use(0).kernel.name
    if traits(load_problem(folder)) != traits(bench.ranking.problem):
        raise InputError(f"{folder} holds tables of a different problem; record into another folder")
    return False


def _time_rows(
    bench: Bench, sample: int | None, seed: int, progress: Callable[[str], None] | None
) -> list[int]:
    """In a seeded order that owes nothing to the model, so that neither the sample nor drift favours it."""
    ranking = bench.ranking
    shuffled = np.random.default_rng(seed).permutation(
        np.lexsort(list(columns_of(ranking.candidates).values()))
    )
    legal = shuffled[~ranking.refused[shuffled]].tolist()
    rows: list[int] = []
    for row in legal:
        if len(rows) == sample:
            break
        if is_safe(ranking, row):
            bench.obtain(bench.job(row))
            rows.append(row)
            report(progress, bench, row, len(rows), min(len(legal), sample or len(legal)))
    return rows


def _write_case(folder: Path, case: str, bench: Bench, rows: Sequence[int], is_new: bool) -> Path:
    ranking, problem, found = bench.ranking, bench.ranking.problem, match(bench.live)
    kernel, name = ranking.use(0).kernel.name, re.sub(r"[^a-z0-9]+", "-", found.name.lower()).strip("-")
    sizes = (
        LOCAL_NAMES[: len(problem.global_size)]
        if problem.local_size is None or not problem.parameters
        else ()
    )
    every = columns_of(ranking.candidates)
    keys = {key: every[key][rows].tolist() for key in (*problem.parameters, *sizes)}
    trials = [bench.trial(row) for row in rows]

    def table(*columns: str) -> bytes:
        return gzip.compress(
            _csv(keys | {c: [getattr(trial, c) for trial in trials] for c in columns}), mtime=0
        )

    files = problem_files(problem, kernel, bench.includes) if is_new else {}
    files[f"{name}.csv.gz"] = table("time_ms", "status")
    files[f"{name}.predictions.csv.gz"] = table("predicted_ms", "registers", "checked", "detail")
    origin = {"schema": 1, "live": asdict(bench.live), "model": ranking.device.name}
    files[f"{name}.json"] = json.dumps(origin, indent=2).encode()
    if name not in device_names():
        figures = {"queried": found.queried, "estimate": found.derived}
        files[f"{name}.toml"] = toml_text({"name": found.name, "inherits": found.base}, figures).encode()
    for path, content in files.items():
        _write(folder / case / path, content)
    entry = {
        "case": case,
        "family": kernel,
        "device": name,
        "rows": len(rows),
        "api": "OpenCL",
        "absolute": 1,
    }
    _update_index(folder / "tables.csv", entry)
    return folder / case / f"{name}.csv.gz"


def _update_index(path: Path, entry: Mapping[str, Any]) -> None:
    """Keeps the other tables' rows, and what the user has filled in on this one's."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines(keepends=True) if path.exists() else []
    reader = csv.DictReader(lines)
    header = reader.fieldnames or _INDEX_COLUMNS
    if not {"case", "device"} <= set(header):
        raise InputError(f"{path}: expected comma-separated columns that include case and device")
    rows: list[dict[str, Any]] = list(reader)
    same = [row for row in rows if (row["case"], row["device"]) == (entry["case"], entry["device"])]
    for row in same:
        row["rows"] = entry["rows"]
    rows += [] if same else [dict(entry)]
    _write(path, _csv({column: [row.get(column) for row in rows] for column in header}))


def _csv(columns: Mapping[str, list[Any]]) -> bytes:
    write_csv(text := io.StringIO(), columns)
    return text.getvalue().encode()


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
