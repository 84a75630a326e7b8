"""The view of a whole application, and a plan as a file and as a table."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from ..capture.folder import Capture
from ..capture.plan import Entry, Plan
from ..capture.results import Application, KindChoice
from ..errors import InputError
from ..findings.explained import Explained
from ..problem.names import spell_shape
from .explanation import explanation_document, write_explanation
from .outputs import check_output
from .tables import Format, counted, text_table, write_csv, write_json, write_rows, write_text

TEXT_ROWS = 20
HEADER = ("kernel", "launches", "share", "global", "now", "best", "gain", "safety", "note")
PLAN_HEADER = ("kernel", "global", "local now", "local to use", "global to use", "holds for")
_SHAPES = ("global", "offset", "now", "best", "best_global")
_SNIFFED_BYTES = 4096


def write_application(
    out: TextIO, application: Application, form: str, top: int = 0, explanations: Sequence[Explained] = ()
) -> None:
    rows = application.rows[: top or None]
    if form == "text":
        rest = application.rows[len(rows) :]
        more = f"and {counted(len(rest), 'kind')} with {sum(row.share for row in rest):.1%} of the time"
        table = [*text_table(HEADER, map(cells, rows)), *[more] * bool(rest)]
        write_text(
            out,
            [title(application)],
            table,
            [conclusion(application)],
            _plan_lines(application.plan),
            application_remarks(application),
        )
        for explanation in explanations:
            out.write("\n")
            write_explanation(out, explanation, form)
        return
    records = [_record(application, row) for row in rows]
    if form == "csv":
        spelled = [each | {key: spell_shape(each[key] or ()) for key in _SHAPES} for each in records]
        write_csv(out, {key: [each[key] for each in spelled] for key in (records[0] if records else HEADER)})
        return
    capture = application.capture
    document = {
        "folder": capture.folder,
        "command": capture.command,
        "captured_on": capture.device and capture.device.name,
        "device": application.plan.device,
        "measured": application.plan.is_measured,
        "launches": capture.launches,
        "gain": application.gain,
        "kinds": records,
        "notes": application.notes,
    }
    write_json(
        out,
        document | ({"explanations": list(map(explanation_document, explanations))} if explanations else {}),
    )


def application_remarks(application: Application) -> list[str]:
    return [f"note: {note}" for note in application.notes]


def title(application: Application) -> str:
    capture, how = application.capture, "measured on" if application.plan.is_measured else "predicted for"
    launches = counted(capture.launches, "launch")
    return f"{launches} of {counted(len(capture.kinds), 'kind')}, {how} {application.plan.device}"


def conclusion(application: Application) -> str:
    changed = [row for row in application.rows if row.changed]
    if not changed:
        return "No size is worth changing."
    how = "measured" if application.plan.is_measured else "predicted"
    gain = f"{application.gain:.2f} times as fast"
    return f"With new sizes for {counted(len(changed), 'kind')}, the kernels are a {how} {gain}."


def cells(row: KindChoice) -> list[str]:
    """Under `HEADER`."""
    offset = row.kind.shape.offset
    launched = spell_shape(row.global_size) + f" at {','.join(map(str, offset))}" * any(offset)
    now, gain = spell_shape(row.now) if row.now else "driver's", "" if row.gain is None else f"{row.gain:.2f}"
    return [
        row.kernel,
        f"{row.launches:,}",
        f"{row.share:.1%}",
        launched,
        now,
        spell_shape(row.best or ()),
        gain,
        row.safety,
        row.note,
    ]


def plan_cells(entry: Entry) -> list[str]:
    """Under `PLAN_HEADER`."""
    padded = entry.best_global if entry.best_global != entry.global_size else ()
    now = spell_shape(entry.now) if entry.now else "NULL"
    return [
        entry.kernel,
        spell_shape(entry.global_size),
        now,
        spell_shape(entry.best or ()),
        spell_shape(padded),
        entry.scope,
    ]


def write_plan(out: TextIO, plan: Plan, form: Format) -> None:
    """The sizes to put in the host's source."""
    if form == "text":
        write_text(out, _plan_lines(plan, None) or [f"The plan for {plan.device} has no size to change."])
        return
    shape = spell_shape if form == "csv" else list
    rows = [
        [
            e.kernel,
            *(shape(size or ()) for size in (e.global_size, e.now, e.best, e.best_global)),
            e.gain,
            e.safety,
            e.scope,
            plan.device,
        ]
        for e in plan.changes
    ]
    header = ("kernel", "global", "now", "best", "best_global", "gain", "safety", "holds_for", "device")
    write_rows(out, "kinds", header, rows, form)


def plan_text(plan: Plan) -> str:
    write_json(out := io.StringIO(), plan.document())
    return out.getvalue()


def check_plan_file(path: str | Path, capture: Capture) -> None:
    """Before the work. An earlier plan may be replaced, even a damaged one, and nothing else."""
    check_output(path, [])
    if not os.path.isfile(path) or Path(path).resolve() == (capture.folder / "plan.json").resolve():
        return
    with suppress(OSError), open(path, "rb") as file:
        if (start := file.read(_SNIFFED_BYTES)) and b'"device_patterns"' not in start:
            raise InputError(f"{path} exists and is no plan, so it is not overwritten; choose another name")


def _plan_lines(plan: Plan, top: int | None = TEXT_ROWS) -> list[str]:
    changes = plan.changes[:top]
    more = [f"and {len(plan.changes) - len(changes):,} more (`wgprune plan FILE`)"] * (
        changes != plan.changes
    )
    table = text_table(PLAN_HEADER, map(plan_cells, changes))
    return [f"Sizes to put in the host's source, for {plan.device}:", *table, *more] if changes else []


def _record(application: Application, row: KindChoice) -> dict[str, Any]:
    kind = row.kind
    return {
        "kernel": row.kernel,
        "launches": row.launches,
        "share": row.share,
        "global": row.global_size,
        "now": row.now,
        "best": row.best,
        "gain": row.gain,
        "safety": row.safety,
        "changed": row.changed,
        "ranked": row.is_ranked,
        "has_source": kind.has_source,
        "offset": kind.shape.offset,
        "best_global": row.best_global,
        "captured_ms": kind.time_ms,
        "problem": str(application.capture.folder / kind.samples[0].problem) if kind.samples else None,
        "note": row.note,
    }
