"""The output of `explain`, as text and JSON."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from ..findings.account import Account, Roofline
from ..findings.annotation import Line
from ..findings.explained import Explained
from ..findings.finding import Finding
from ..problem.names import shape_text
from ..search.ranking import Ranking
from ..words import worded
from .analysis import plain
from .ranking import context, interval_text, remarks
from .tables import significant, text_table, write_json, write_text

_BAR_CHARACTERS = 24
_LEAST_SHARE = 0.01


def write_explanation(out: TextIO, explanation: Explained, form: str) -> None:
    at, ranking = explanation.at, explanation.ranking
    if form == "json":
        write_json(out, explanation_document(explanation))
        return
    accounts = explanation.accounts
    names = [account.name for account in accounts]
    write_text(
        out,
        [
            f"{at.facts.kernel.name} on {ranking.device.name} ({ranking.device.architecture})",
            *full_names(accounts),
        ],
        [f"{'  ' * bool(place)}{line}" for place, line in enumerate(explanation.verdict)],
        text_table(["", *names], summary(accounts, ranking)),
        text_table(["ms alone", *names, ""], _terms(accounts)),
        [line for account in accounts for line in _roofline(account)],
        [f"Source at {at.name}:", *_source(at.lines)],
        *map(_finding, at.findings),
        [f"No findings at {at.name}."] * (not at.findings),
        *_findings_beside(at, explanation.against),
        remarks(ranking),
    )


def _roofline(account: Account) -> Iterator[str]:
    yield f"Roofline at {account.name}: {roofline_text(account.roofline)}"
    if account.limit:
        yield f"  held there by {account.limit}"


def _finding(finding: Finding) -> list[str]:
    parts = {"cause": finding.cause, "action": finding.action, "gain": f"{finding.gain:.2f}x, predicted"}
    return [
        f"{finding.position}: warning: {finding.evidence} [{finding.id}]",
        *(f"  {name + ':':8}{text}" for name, text in parts.items() if text),
    ]


def _findings_beside(at: Account, other: Account | None) -> Iterator[list[str]]:
    """In full only where they are new."""
    if other and (at.findings or other.findings):
        known = {(finding.position, finding.id) for finding in at.findings}
        old = [finding for finding in other.findings if (finding.position, finding.id) in known]
        yield [
            f"At {other.name}:" if other.findings else f"No findings at {other.name}.",
            *(f"  line {f.position.line} still gains {f.gain:.2f}x [{f.id}]" for f in old),
        ]
        yield from (_finding(finding) for finding in other.findings if finding not in old)


def explanation_document(explanation: Explained) -> dict[str, object]:
    both = {"at": plain(explanation.at), "against": plain(explanation.against)}
    return {**context(explanation.ranking), **both, "verdict": explanation.verdict}


def full_names(accounts: Sequence[Account]) -> list[str]:
    names = []
    for account in accounts:
        roles = ["the baseline"] * account.is_baseline + ["the best"] * account.is_best
        if account.candidate.settings:
            names.append(", ".join([f"{account.name} stands for {account.label}", *roles]))
        elif roles:
            names.append(f"{account.name} is {' and '.join(roles)}")
        if account.doubted_ms:
            names.append(
                f"{account.name} is unusual. At {significant(account.doubted_ms)} ms it leads by less "
                "than the model's error, so it is put just behind the best usual size, as in `rank`"
            )
    return names


def summary(accounts: Sequence[Account], ranking: Ranking) -> list[list[str]]:
    """A row for each figure, with its name first."""
    columns = [_figures(account, ranking) for account in accounts]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    return [[worded(cell, ranking.language) for cell in row] for row in rows]


def _figures(account: Account, ranking: Ranking) -> dict[str, str]:
    candidate, figures = account.candidate, account.candidate.figures
    spilled = figures["spilled_words"]
    return {
        "predicted ms": significant(account.time_ms),
        "interval": interval_text(candidate),
        "place": f"{account.place:,} of {int((~ranking.refused).sum()):,}"
        if account.place
        else "outside the space",
        "global size": shape_text(ranking.problem, candidate.global_size),
        "bottleneck": candidate.bottleneck,
        "occupancy": f"{figures['occupancy']:.0%}",
        "limited by": figures["occupancy_limit"],
        "resident groups": str(figures["resident_groups"]),
        "waves": significant(figures["waves"], 3),
        "registers": str(figures["registers"]) + f" + {spilled} spilled" * bool(spilled),
        "local memory": f"{figures['local_bytes']:,} bytes",
        "lanes in use": f"{figures['lane_use']:.0%}",
    }


def notable_terms(accounts: Sequence[Account]) -> list[str]:
    terms = (name for a in accounts for name, ms in a.terms.items() if ms >= _LEAST_SHARE * a.time_ms)
    return sorted(dict.fromkeys(terms), key=lambda name: -max(a.terms.get(name, 0) for a in accounts))


def _terms(accounts: Sequence[Account]) -> Iterator[list[str]]:
    longest = max(accounts[0].terms.values())
    for name in notable_terms(accounts):
        times = [account.terms.get(name, 0) for account in accounts]
        bar = "#" * round(_BAR_CHARACTERS * times[0] / longest) if len(accounts) == 1 else ""
        yield [worded(name, accounts[0].facts.kernel.language), *(significant(ms, 3) for ms in times), bar]


def roofline_text(roofline: Roofline) -> str:
    side = "DRAM" if roofline.operations_per_byte < roofline.ridge else "arithmetic"
    return (
        f"{significant(roofline.operations_per_byte, 3)} {roofline.unit} operations a byte "
        f"(the roofs meet at {significant(roofline.ridge, 3)}), at {roofline.share:.0%} of the {side} roof"
    )


def stretches(lines: Sequence[Line]) -> list[list[Line]]:
    """Runs of consecutive lines."""
    runs: list[list[Line]] = []
    for line in lines:
        if not runs or (runs[-1][-1].file, runs[-1][-1].number + 1) != (line.file, line.number):
            runs.append([])
        runs[-1].append(line)
    return runs


def _source(lines: Sequence[Line]) -> Iterator[str]:
    file = None
    for run in stretches(lines):
        yield "   ..." if run[0].file == file else f"  {(file := run[0].file)}"
        for line in run:
            text = line.text.expandtabs(4).rstrip()
            yield f"{line.number:6} | {text}".rstrip()
            indent = " " * (len(text) - len(text.lstrip()))
            yield from (f"{'':6} : {indent}{'!' if note.costly else '^'} {note.text}" for note in line.notes)
