"""The source of one launch, with what the trace saw on each line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import Position
from ..frontend.tokens import split_lines
from ..hardware.device import Device
from ..trace.batch import SiteTrace
from ..trace.measuring.sampling import Counts
from .layouts import conflict_ways
from .subject import Subject

_CONTEXT_LINES = 1
_DIVERGENT = 0.9
_COSTLY = 1.9


@dataclass(frozen=True)
class Note:
    kind: str
    """loop, sectors, banks, divergence or barrier."""
    subject: str
    value: float
    """Trips, sectors a warp, ways, the share of lanes that are active, or barriers that a group passes."""
    text: str
    costly: bool = False


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    text: str
    notes: tuple[Note, ...]


def annotate(subject: Subject, files: Mapping[str, str]) -> Iterator[Line]:
    """The kernel's own lines, and those of its helpers that have a note."""
    notes: dict[tuple[str, int], dict[str, Note]] = defaultdict(dict)
    for position, note in _notes(subject):
        notes[position.file, position.line].setdefault(note.text, note)
    texts = {name: split_lines(text) for name, text in files.items()}
    shown = {(file, line + n) for file, line in notes for n in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    file, first, _ = subject.facts.kernel.position
    depth = 0
    for number, text in enumerate(texts.get(file, [])[first - 1 :], first):
        shown.add((file, number))
        depth += text.count("{") - text.count("}")
        if depth <= 0 and "}" in text:
            break
    for file, number in sorted(shown):
        if 0 < number <= len(texts.get(file, ())):
            yield Line(file, number, texts[file][number - 1], tuple(notes[file, number].values()))


def sectors_of(traced: SiteTrace, device: Device) -> tuple[float, float]:
    """That a warp touches, and that would hold its distinct addresses."""
    needed = traced.request.addresses[0] * traced.site.access.bytes / device.sector_bytes
    return float(traced.request.sectors[0]), float(np.ceil(max(needed - 1e-6, 1)))


def _notes(subject: Subject) -> Iterator[tuple[Position, Note]]:
    trace, device = subject.trace, subject.space.device
    for loop in subject.facts.loops:
        counts, unrolled = trace.counts(loop.domain), trace.unrolling.loops[loop.repeat.counter]
        trips = float(unrolled.trips[0]) if counts.warps[0] else 0.0
        text = f"{_rounded(trips)} trip{'s' * (trips != 1)}" + ", unrolled" * bool(unrolled.full[0])
        yield loop.position, Note("loop", "", trips, text)
        yield from ((loop.position, note) for note in _divergence(subject, counts))
    for site, traced in trace.sites.items():
        # A CPU's local memory has no banks.
        if traced.counts.warps[0] and not (device.is_cpu and traced.route == "local"):
            for note in (_traffic(traced, device), *_divergence(subject, traced.counts)):
                yield site.access.position, note
    for sync, domain in subject.facts.syncs:
        times = float(trace.counts(domain).longest[0])
        yield sync.position, Note("barrier", sync.name, times, f"passed {_rounded(times)}x")


def _traffic(traced: SiteTrace, device: Device) -> Note:
    access = traced.site.access
    name = f"{access.kind} {access.buffer.name}"
    if access.buffer.space == "local":
        ways = conflict_ways(traced.site, traced.request, device)
        text = f"{_rounded(ways)}-way bank conflict" if ways >= 1.05 else "no bank conflict"
        return Note("banks", name, ways, f"{name}: {text}", ways >= _COSTLY)
    sectors, least = sectors_of(traced, device)
    costly = sectors >= _COSTLY * least and access.buffer.space == "global"
    text = (
        f"{name}: {_rounded(sectors)} sector{'s' * (sectors >= 1.05)} a warp"
        + f" ({least:.0f} would do)" * costly
    )
    return Note("sectors", name, sectors, text, costly)


def _divergence(subject: Subject, counts: Counts) -> Iterator[Note]:
    """Of the lanes that the work-group's size fills at all."""
    size = subject.workload.group_size[0]
    lanes = size / np.ceil(size / subject.space.device.warp_size)
    if counts.warps[0] and (active := float(counts.items[0] / counts.warps[0] / lanes)) < _DIVERGENT:
        yield Note("divergence", "", active, f"{active:.0%} of lanes active", active * _COSTLY < 1)


def _rounded(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0") if number < 100 else f"{number:,.0f}"
