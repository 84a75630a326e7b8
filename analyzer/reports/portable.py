"""The output of `rank` for several devices."""

from typing import TextIO

from ..problem.model import GLOBAL_NAMES
from ..problem.names import columns_of, label
from ..search.portable import PortableRanking
from ..search.ranking import Ranking
from .ranking import context, remarks
from .tables import Format, counted, significant, text_table, write_csv, write_json, write_text


def write_portable(out: TextIO, result: PortableRanking, form: Format, top: int | None = None) -> None:
    """All rows, or the first `top`."""
    shown = min(top or len(result), len(result))
    if form == "csv":
        _write_csv(out, result, shown)
    elif form == "json":
        devices = [context(ranking) for ranking in result.rankings.values()]
        write_json(out, {"devices": devices, "candidates": (result[place] for place in range(shown))})
    else:
        _write_text(out, result, shown)


def portable_remarks(result: PortableRanking) -> list[str]:
    return list(dict.fromkeys(line for ranking in result.rankings.values() for line in remarks(ranking)))


def _write_csv(out: TextIO, result: PortableRanking, shown: int) -> None:
    rows, fractions = result.rows[:shown].T, result.fractions[:shown].T
    each = [ranking.take(own) for ranking, own in zip(result.rankings.values(), rows, strict=True)]
    columns = {name: c for name, c in columns_of(each[0].candidates).items() if name not in GLOBAL_NAMES}
    columns["worst"] = fractions.min(axis=0)
    for device, ranking, fraction in zip(result.rankings, each, fractions, strict=True):
        own = {"fraction": fraction, "predicted_ms": ranking.predicted_ms}
        own |= dict(zip(GLOBAL_NAMES, ranking.candidates.global_size.T, strict=True))
        columns |= {f"{name}:{device}": column for name, column in own.items()}
    write_csv(out, columns)


def _pick(ranking: Ranking) -> str:
    """The first row may not have been shown to be right."""
    return label(ranking.problem, ranking.candidates, int(ranking.kept.argmax()))


def _write_text(out: TextIO, result: PortableRanking, shown: int) -> None:
    first = next(iter(result.rankings.values()))
    names = [label(first.problem, first.candidates, row) for row in result.rows[:shown, 0]]
    rows = []
    for place, name in enumerate(names):
        candidate = result[place]
        cells = [
            f"{candidate.fractions[d]:4.0%} {significant(c.predicted_ms)} ms" for d, c in candidate.on.items()
        ]
        rows.append([place + 1, name, f"{candidate.worst:.0%}", *cells])
    hidden = len(result) - shown
    write_text(
        out,
        [
            f"{context(first)['kernel']}: {counted(len(result), 'candidate')} legal on every device",
            f"{names[0]} loses least: a predicted {result.best.worst:.0%} or more of each one's best speed",
        ],
        text_table(["#", "candidate", "worst", *result.rankings], rows)
        + [f"... and {hidden:,} more; --top 0 shows all"] * bool(hidden),
        [f"Best on {name}: {_pick(ranking)}" for name, ranking in result.rankings.items()],
        portable_remarks(result),
    )
