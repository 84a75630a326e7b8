"""Why one candidate is as fast as it is, and why it beats another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..frontend.variants import parse_variants
from ..hardware.device import Device
from ..passes.facts import Facts
from ..problem.names import label, shape_text, spelled
from ..search.ranking import Candidate
from .advice import findings_at
from .annotation import Line, Note, annotate
from .finding import Finding
from .limits import limit_of
from .reading import Reading
from .subject import Subject

_NAME_CHARACTERS = 20
_TIE = 1.01
_FAR_FROM_ROOF = 0.5
_NOTABLE = 1.15
_MAX_LINES_COMPARED = 3


@dataclass(frozen=True)
class Roofline:
    """Of the busiest floating-point type, or of integers without one. A multiply-add is one operation."""

    unit: str
    operations: float
    dram_bytes: float
    operations_per_byte: float
    giga_operations_per_s: float
    peak_giga_operations_per_s: float
    peak_gb_per_s: float

    @property
    def ridge(self) -> float:
        """The operations a byte at which the two roofs meet."""
        return self.peak_giga_operations_per_s / self.peak_gb_per_s

    @property
    def share(self) -> float:
        """Of the roof above it."""
        roof = self.peak_gb_per_s * min(self.operations_per_byte, self.ridge)
        return self.giga_operations_per_s / roof


@dataclass(frozen=True, eq=False)
class Account:
    """One candidate, explained."""

    label: str
    """Such as `32x8 TILE=2`."""
    name: str
    """Enough of it to tell the candidate from the one beside it."""
    place: int | None
    """In the ranking, from 1; None if it is outside the problem's space."""
    candidate: Candidate
    time_ms: float
    terms: Mapping[str, float]
    """The time in ms that each resource would take alone, longest first."""
    roofline: Roofline
    lines: tuple[Line, ...]
    findings: tuple[Finding, ...]
    facts: Facts = field(repr=False)
    limit: str = ""
    """What holds it there, if it is far below its roof."""
    is_baseline: bool = False
    is_best: bool = False
    doubted_ms: float | None = None
    """The model's own time, where an unusual size leads by too little to be believed."""


def account_of(subject: Subject, candidate: Candidate, place: int | None) -> Account:
    problem = subject.problem
    candidates, device = subject.space.launches.candidates, subject.space.device
    variant = parse_variants(
        problem.program, candidates.settings, device.macros_in(problem.program.language)
    )[0]
    reading = Reading(subject.facts, variant, candidate.settings, device)
    assert candidate.predicted_ms is not None
    terms = {name: ms for name, ms in candidate.terms.items() if ms}
    roofline = _roofline(subject, device, candidate.predicted_ms, candidate.figures["dram_bytes"])
    return Account(
        label=label(problem, candidates, 0),
        name="size " * (len(problem.global_size) == 1) + shape_text(problem, candidate.local_size),
        place=place,
        candidate=candidate,
        time_ms=candidate.predicted_ms,
        terms=dict(sorted(terms.items(), key=lambda term: -term[1])),
        roofline=roofline,
        lines=tuple(annotate(subject, variant.files)),
        findings=tuple(findings_at(subject.specialised(), reading)),
        facts=subject.facts,
        limit=limit_of(subject, candidate.bottleneck) if roofline.share < _FAR_FROM_ROOF else "",
    )


def _roofline(subject: Subject, device: Device, time_ms: float, dram_bytes: float) -> Roofline:
    w = subject.workload
    units = {
        "fp32": (w.fp32, device.fp32_lanes),
        "fp64": (w.fp64, device.fp64_lanes),
        "fp16": (w.fp16, device.fp16_lanes),
    }
    if not np.any([w.fp32, w.fp64, w.fp16]):
        units = {"integer": (w.int, device.int_lanes)}
    unit = max(units, key=lambda name: units[name][0][0] / units[name][1])
    instructions, lanes = units[unit]
    operations = max(float(instructions[0] * w.lane_use[0] * w.groups[0]) * device.warp_size, 1)
    peak = lanes * device.compute_units * device.clock_mhz / 1e3
    per_byte, rate = operations / max(dram_bytes, 1), operations / time_ms / 1e6
    return Roofline(unit, operations, dram_bytes, per_byte, rate, peak, device.dram_gb_per_s)


def told_apart(a: Account, b: Account) -> tuple[Account, Account]:
    if a.name != b.name:
        return a, b
    ours, theirs = a.candidate.settings, b.candidate.settings
    first, second = (spelled({n: v for n, v in s.items() if ours[n] != theirs[n]}) for s in (ours, theirs))
    if not 0 < len(first) <= _NAME_CHARACTERS:
        first, second = "A", "B"
    return replace(a, name=first), replace(b, name=second)


def compare(a: Account, b: Account) -> Iterator[str]:
    """The verdict, and then the differences behind it."""
    fast, slow = sorted((a, b), key=lambda account: account.time_ms)
    if (ratio := slow.time_ms / fast.time_ms) < _TIE:
        yield f"{a.name} and {b.name} are predicted to be equally fast"
        return
    yield f"{fast.name} is predicted {ratio:.2f} times as fast as {slow.name}, {_main_cause(fast, slow)}"
    mine, theirs = fast.candidate.figures, slow.candidate.figures
    for name, words in (("occupancy", "occupancy is"), ("lane_use", "lanes in use are")):
        if mine[name] > _NOTABLE * theirs[name]:
            yield f"{words} {mine[name]:.0%} against {theirs[name]:.0%}"
    if theirs["dram_bytes"] > _NOTABLE * mine["dram_bytes"]:
        yield f"DRAM moves {mine['dram_bytes'] / 1e6:.3g} MB against {theirs['dram_bytes'] / 1e6:.3g} MB"
    if theirs["spilled_words"] > mine["spilled_words"]:
        yield f"{mine['spilled_words']} words of a work-item are spilled against {theirs['spilled_words']}"
    yield from _worse_lines(_traffic(fast), _traffic(slow))


def _main_cause(fast: Account, slow: Account) -> str:
    grown = {name: (fast.terms.get(name, 0), ms) for name, ms in slow.terms.items()}
    grown = {name: (before, after) for name, (before, after) in grown.items() if after > _TIE * before}
    if not grown:
        return "since its work-groups overlap better"
    # The cube favours growth in a term that is near to being the limit.
    term = max(grown, key=lambda name: grown[name][1] ** 3 - grown[name][0] ** 3)
    return f"mainly through {term}: {grown[term][0]:.3g} ms against {grown[term][1]:.3g} ms"


def _traffic(account: Account) -> dict[tuple[str, int, str], Note]:
    notes = ((line, note) for line in account.lines for note in line.notes)
    return {(line.file, line.number, n.subject): n for line, n in notes if n.kind in ("sectors", "banks")}


def _worse_lines(
    fast: Mapping[tuple[str, int, str], Note], slow: Mapping[tuple[str, int, str], Note]
) -> Iterator[str]:
    ratios = {key: slow[key].value / fast[key].value for key in fast if key in slow}
    for key in sorted(ratios, key=lambda key: -ratios[key])[:_MAX_LINES_COMPARED]:
        if ratios[key] > _NOTABLE:
            what = "sectors a warp" if fast[key].kind == "sectors" else "ways of bank conflict"
            yield f"line {key[1]}, {key[2]}: {fast[key].value:.3g} against {slow[key].value:.3g} {what}"
