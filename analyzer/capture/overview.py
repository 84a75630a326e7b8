"""Which kinds of launch to rank, and what their sizes make of the whole application."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from ..hardware.device import Device
from .choices import divides
from .devices import Patterns
from .folder import Capture, Kind
from .launches import masked
from .plan import Entry, Plan
from .results import Application, KindChoice

KINDS_OF_A_KERNEL = 12
ALL_KINDS = 64
"""Past so many, kinds are ranked only until they cover these parts of the time and of the launches."""
COVERED_TIME, COVERED_LAUNCHES = 0.995, 0.98


def kinds_to_rank(kinds: Sequence[Kind]) -> list[Kind]:
    """The most costly first. A few stand for a kernel that has many."""
    families = defaultdict(list)
    for kind in kinds:
        if kind.samples:
            families[kind.kernel, kind.program].append(kind)
    readable = [kind for kind in kinds if kind.samples]
    time_ms, launches = sum(kind.time_ms for kind in readable), sum(kind.launches for kind in readable)
    wanted = {kind.name for family in families.values() for kind in _standing_for(family)}
    chosen: list[Kind] = []
    seen_ms, seen_launches = 0.0, 0
    for kind in readable:
        is_covered = seen_ms >= COVERED_TIME * time_ms and seen_launches >= COVERED_LAUNCHES * launches
        if kind.name in wanted and not (is_covered and len(chosen) >= ALL_KINDS):
            chosen.append(kind)
        seen_ms, seen_launches = seen_ms + kind.time_ms, seen_launches + kind.launches
    return chosen


def _standing_for(family: Sequence[Kind]) -> Sequence[Kind]:
    """Spread evenly over the kernel's time, among those with data if there are enough."""
    if len(family) <= 2 * KINDS_OF_A_KERNEL:
        return family
    with_data = [kind for kind in family if kind.has_data]
    family = with_data if len(with_data) >= KINDS_OF_A_KERNEL else family
    ends = list(accumulate(kind.time_ms for kind in family))
    marks = [ends[-1] * n / KINDS_OF_A_KERNEL for n in range(KINDS_OF_A_KERNEL)]
    return [next(kind for kind, end in zip(family, ends, strict=True) if end >= mark) for mark in marks]


def application_of(
    capture: Capture,
    device: Device,
    choices: Mapping[str, KindChoice],
    target: tuple[str, Patterns],
    is_measured: bool,
    has_own_times: bool,
) -> Application:
    """`choices` are by the kinds' names. `has_own_times` says that the capture was made on this device."""
    leaders: dict[tuple[str, str], list[KindChoice]] = defaultdict(list)
    for choice in (choices[kind.name] for kind in capture.kinds if kind.name in choices):
        leaders[choice.kernel, choice.kind.program] += [choice] * choice.is_ranked
    rows = [
        choices.get(kind.name) or _following(kind, leaders[kind.kernel, kind.program])
        for kind in capture.kinds
    ]
    costs = [row.kind.time_ms for row in rows] if has_own_times else list(_predicted_costs(rows))
    if not any(costs):
        costs = [float(row.launches) for row in rows]
    total = sum(costs)
    rows = [replace(row, share=cost / total) for row, cost in zip(rows, costs, strict=True)]
    rows.sort(key=lambda row: -row.share)
    entries = tuple(_entry(row) for family in leaders.values() for row in family if row.rules)
    programs = {entry.program for entry in entries if entry.best}
    binaries = {binary: program for binary, program in capture.binaries.items() if program in programs}
    notes = list(capture.notes)
    if not has_own_times and capture.device:
        notes.append(
            f"shares are predicted for {target[0]}, since the capture was made on {capture.device.name}"
        )
    if not is_measured and not device.checked:
        notes.append(device.unchecked_note)
    if not is_measured and any(row.changed and row.now is None for row in rows):
        notes.append("where the driver chose, the gain is over a likely size; `tune` times the real one")
    return Application(
        capture, device, tuple(rows), Plan(*target, is_measured, entries, binaries), tuple(notes)
    )


def _following(kind: Kind, leaders: Sequence[KindChoice]) -> KindChoice:
    """A kind that was not ranked gets the size of another of its kernel, where that holds for any launch."""
    offers = [(leader, rule) for leader in leaders for rule in leader.wide_rules]
    offers = [(leader, rule) for leader, rule in offers if divides(rule.local_size, kind.shape.global_size)]
    fitting = [
        next((o for o in offers if masked(c.description, o[1].mask) == o[1].launch), None) for c in kind.calls
    ]
    if offer := next(filter(None, fitting), None):
        leader, size = offer[0], offer[1].local_size
        counts = [call.launches + call.others for call, each in zip(kind.calls, fitting, strict=True) if each]
        changed = sum(counts) * (size != kind.shape.local_size)
        gain = leader.gain if changed == kind.launches and leader.now == kind.shape.local_size else None
        note = f"as {leader.kind.name}, which stands for it"
        return KindChoice(kind, False, size, kind.shape.global_size, gain, "proved", changed, note)
    note = (
        "other kinds stand for it, and no size of theirs holds"
        if leaders
        else "it takes too little of the time"
    )
    return KindChoice(kind, note=kind.trouble or note)


def _predicted_costs(rows: Sequence[KindChoice]) -> Iterator[float]:
    """Without a prediction, a kind costs by its work-items as its kernel's others do, or else by its time."""

    def items(row: KindChoice) -> int:
        return row.launches * math.prod(row.global_size)

    known = [row for row in rows if row.predicted_ms]
    by_item = {
        (row.kernel, row.kind.program): (row.predicted_ms or 0) / items(row) for row in reversed(known)
    }
    captured_ms = sum(row.kind.time_ms for row in known)
    by_time = sum(row.predicted_ms or 0 for row in known) / captured_ms if captured_ms else 1.0
    for row in rows:
        like_its_kernel = by_item.get((row.kernel, row.kind.program), 0) * items(row)
        yield row.predicted_ms or like_its_kernel or by_time * row.kind.time_ms


def _entry(row: KindChoice) -> Entry:
    global_size, offset, now = row.kind.shape
    best, launched = (row.best, row.best_global) if row.changed else (None, None)
    gain = row.gain and round(row.gain, 3)
    shape = global_size, offset, now, best, launched or global_size
    return Entry(row.kernel, row.kind.program, *shape, gain, row.safety, row.scope, row.rules, row.wide_rules)
