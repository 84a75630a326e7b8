"""The output of `rank` and `prune`."""

from collections.abc import Mapping
from typing import Any, TextIO

import numpy as np

from ..arrays import Array
from ..problem.names import columns_of, label, shape_text
from ..search.ranking import Candidate, Ranking
from ..words import worded
from .tables import Format, counted, significant, text_table, write_csv, write_json, write_text

_FIGURES = ("occupancy", "registers", "local_bytes")
_REASON_KINDS = 8
_ROWS_WITHOUT_SURVIVORS = 10


def write_ranking(out: TextIO, ranking: Ranking, form: Format, top: int | None = None) -> None:
    """The first `top` rows, or all for 0. By default text has the survivors and the baseline."""
    shown = ranking[:top] if top else ranking
    if form == "csv":
        write_csv(out, ranking_columns(shown))
    elif form == "json":
        write_json(out, {**context(ranking), "counts": _counts(ranking), "candidates": iter(shown)})
    else:
        rows = _rows_shown(ranking, top)
        hidden = len(ranking) - len(rows)
        more = [f"... and {hidden:,} more; --top 0 shows all"] if hidden else []
        table, shared = _table(ranking.take(rows))
        write_text(
            out,
            [headline(ranking), *_pick(ranking)],
            table + more,
            [*shared, *_margin(ranking)],
            _summary("Dropped", ranking, ~ranking.kept.astype(bool) & ~ranking.refused),
            _summary("Refused", ranking, ranking.refused),
            remarks(ranking),
        )


def _rows_shown(ranking: Ranking, top: int | None) -> Array:
    survivors = np.flatnonzero(ranking.kept)
    if top is None:
        listed = survivors if len(survivors) else np.arange(min(len(ranking), _ROWS_WITHOUT_SURVIVORS))
    else:
        listed = np.arange(min(len(ranking), top or len(ranking)))
    # The pick and the baseline may lie below rows that were not shown to be right.
    return np.unique(np.concatenate([listed, survivors[:1], np.flatnonzero(ranking.is_baseline)]))


def _pick(ranking: Ranking) -> list[str]:
    if not (best := ranking.best) or not best.gain:
        return []
    row = int(ranking.kept.argmax())
    name = label(ranking.problem, ranking.candidates, row)
    if ranking.is_baseline[row]:
        return [f"The baseline, {name}, is predicted fastest."]
    own = "".join(
        f", {label(ranking.problem, ranking.candidates, r)}"
        for r in ranking.is_baseline.nonzero()[0].tolist()
    )
    return [f"{name} is predicted {best.gain:.2f} times as fast as the baseline{own}."]


def _margin(ranking: Ranking) -> list[str]:
    """Every interval is the same multiple of its time."""
    if ranking.refused.all():
        return []
    row = int(ranking.refused.argmin())
    low, high = (bound[row] / ranking.predicted_ms[row] for bound in (ranking.low_ms, ranking.high_ms))
    return [f"A measured time is likely to be {low:.2g} to {high:.2g} times the predicted one."]


def ranking_columns(ranking: Ranking) -> Mapping[str, Array]:
    return {
        **columns_of(ranking.candidates),
        "predicted_ms": ranking.predicted_ms,
        "low_ms": ranking.low_ms,
        "high_ms": ranking.high_ms,
        "bottleneck": ranking.bottleneck,
        **{name: np.where(ranking.refused, np.nan, ranking.figures[name]) for name in _FIGURES},
        "kept": ranking.kept,
        "safety": ranking.safety,
        "reason": ranking.reason,
        **({"gain": ranking.gain} if ranking.problem.baseline else {}),
    }


def headline(ranking: Ranking) -> str:
    device, counts = ranking.device, _counts(ranking)
    parts = [f"{count:,} {name}" for name, count in counts.items() if count]
    tally = counted(len(ranking), "candidate") + (f": {', '.join(parts)}" if parts else "")
    return f"{_kernel_name(ranking)} on {device.name} ({device.architecture}), {tally}"


def remarks(ranking: Ranking) -> list[str]:
    """What a reader must know beside the figures, a line each."""
    lines = [f"assumption: {assumption}" for assumption in ranking.assumptions]
    lines += [f"note: {note}" for note in ranking.notes]
    if ranking.failure and not ranking.refused.all():
        lines.append(f"note: {ranking.failure}")
    if not ranking.device.checked:
        lines.append(f"note: {ranking.device.unchecked_note}")
    return lines


def context(ranking: Ranking) -> dict[str, Any]:
    """The keys that every JSON document about a ranking has."""
    device = ranking.device
    return {
        "kernel": _kernel_name(ranking),
        "device": {"name": device.name, "architecture": device.architecture, "checked": device.checked},
        "assumptions": [{"id": a.id, **a.position._asdict(), "text": a.text} for a in ranking.assumptions],
        "notes": ranking.notes,
    }


def interval_text(candidate: Candidate) -> str:
    return f"{significant(candidate.low_ms, 2)}-{significant(candidate.high_ms, 2)}"


def _kernel_name(ranking: Ranking) -> str:
    if ranking.problem.kernel:
        return ranking.problem.kernel
    return (
        ranking.use(0).kernel.name if not ranking.refused.all() else ranking.problem.program.sources[-1].name
    )


def _counts(ranking: Ranking) -> dict[str, int]:
    kept, refused = int(ranking.kept.sum()), int(ranking.refused.sum())
    return {"kept": kept, "dropped": len(ranking) - kept - refused, "refused": refused}


def _table(ranking: Ranking) -> tuple[list[str], list[str]]:
    """The table, and a line for the columns that would have one value throughout."""
    columns = _columns(ranking)
    settings = [column for _, column in columns[1 : 1 + len(ranking.candidates.settings)]]
    sides = (list(map(str, side)) for side in ranking.candidates.local_size.T if (side != 1).any())
    if settings and len(ranking) > 1 and all(side in settings for side in sides):
        del columns[0]
    alike = [
        (name, column)
        for name, column in columns
        if name not in ("ms", "gain", "verdict") and len(column) > 1 and len(set(column)) == 1 and column[0]
    ]
    header, cells = zip(*(column for column in columns if column not in alike), strict=True)
    shared = ", ".join(f"{name} {column[0]}" for name, column in alike)
    return text_table(header, zip(*cells, strict=True)), [f"In every row: {shared}."] * bool(alike)


def _columns(ranking: Ranking) -> list[tuple[str, list[str]]]:
    """The local size, the parameters, and then the rest."""
    problem, rows, language = ranking.problem, list(ranking), ranking.language
    local, whole = ("local", "global") if language == "opencl" else ("block", "threads")
    # Where all are survivors, the headline has said so.
    kept = "" if (ranking.kept.astype(bool) | ranking.is_baseline).all() else "kept"
    verdicts = [kept if c.kept else c.reason for c in rows]
    for row in np.flatnonzero(ranking.is_baseline):
        # Its gain already says how far it lies behind.
        fate = "kept" if rows[row].kept else rows[row].reason if ranking.refused[row] else "dropped"
        verdicts[row] = f"baseline; {fate}"
    return [
        (local, [shape_text(problem, c.local_size) for c in rows]),
        *((name, [str(c.settings[name]) for c in rows]) for name in ranking.candidates.settings),
        (whole, [shape_text(problem, c.global_size) for c in rows]),
        ("ms", [significant(c.predicted_ms) for c in rows]),
        ("gain", [f"{c.gain:.2f}x" if c.gain else "" for c in rows]),
        ("bottleneck", [worded(c.bottleneck, language) for c in rows]),
        ("occupancy", [f"{c.figures['occupancy']:.0%}" if c.predicted_ms else "" for c in rows]),
        ("safety", [c.safety for c in rows]),
        ("verdict", verdicts),
    ]


def _summary(title: str, ranking: Ranking, rows: Array) -> list[str]:
    if not (kinds := ranking.reasons(rows)):
        return []
    if others := kinds[_REASON_KINDS:]:
        kinds[_REASON_KINDS:] = [(counted(len(others), "other reason"), sum(count for _, count in others))]
    width = len(f"{int(rows.sum()):,}")
    return [f"{title}, with an example of each reason:", *(f"  {n:{width},}  {text}" for text, n in kinds)]
