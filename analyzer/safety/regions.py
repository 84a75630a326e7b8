"""Which work-groups to execute. A list of groups has a row for each: its launch and its three ids."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array, ceil_div, first_of_each, ragged_range
from ..ir.build import TESTS, binary, const
from ..ir.values import Op, Value, walk
from ..passes.domains import Domain, Repeat, loops_of, values_of
from ..passes.facts import Facts
from ..passes.uniformity import GROUP_IDS, reads_group, varies_in_launch
from ..trace.evaluation.data import Data
from ..trace.evaluation.launches import Launches
from ..trace.evaluation.ranges import Range, Ranges
from .blindness import Blindness
from .space import Space

SMALL_LAUNCH = 2048
"""A launch of no more work-items than this is executed whole."""
_MAX_TURNING_VALUES = 16
_MAX_TURNS = 8
_PROBES = 32
_SCATTERED = 12
_SPREADING_STEPS = np.array([0.7549, 0.5698, 0.4302])


def group_counts(launches: Launches) -> Array:
    return np.asarray(ceil_div(launches.candidates.global_size, launches.candidates.local_size))


def boxes(launch: Array, first: Array, end: Array) -> Array:
    """All groups from `first` up to `end`."""
    sides = np.maximum(end - first, 0)
    box, place = ragged_range(sides.prod(axis=1))
    steps = np.cumprod(np.column_stack([np.ones(len(sides), int), sides[:, :2]]), axis=1)
    return np.column_stack([launch[box], first[box] + place[:, None] // steps[box] % sides[box]])


def whole(launches: Launches, rows: Array) -> Array:
    return boxes(rows, np.zeros((len(rows), 3), int), group_counts(launches)[rows])


def distinct_groups(*lists: Array) -> Array:
    groups = np.concatenate(lists)
    return np.asarray(groups[first_of_each(groups)])


def ends(launches: Launches) -> Array:
    """The first and the last group of each launch."""
    rows, last = np.arange(len(launches)), group_counts(launches) - 1
    return np.concatenate([np.column_stack([rows, 0 * last]), np.column_stack([rows, last])])


def landmarks(facts: Facts, launches: Launches) -> Array:
    """The groups that differ from their neighbours: the ends, and where a test or a quotient turns."""
    turning = dict(_turning_values(facts))
    found = [ends(launches), _turning_groups(turning, launches)]
    blind = Blindness(facts)
    if any(value.op in TESTS and len(set(GROUP_IDS) & blind(value).gist) > 1 for value in turning):
        found.append(_scattered(launches))
    return distinct_groups(*found)


def _scattered(launches: Launches) -> Array:
    """Evenly over the launch. A test of two groups' ids turns along a line, which moves with the shape."""
    fractions = np.arange(1, _SCATTERED + 1)[:, None] * _SPREADING_STEPS % 1
    ids = (group_counts(launches)[:, None] * fractions).astype(np.int64).reshape(-1, 3)
    return np.column_stack([np.repeat(np.arange(len(launches)), _SCATTERED), ids])


def seeds(launches: Launches, marks: Array, least_items: int) -> Array:
    """The landmarks and an ordinary group, each with enough neighbours to make up `least_items`."""
    rows, counts = np.arange(len(launches)), group_counts(launches)
    # Off the diagonal, so that a transposed index shows. At 1 modulo 6, it starts as far out of step with a
    # period in the kernel as any group does.
    ordinary = counts * np.array([5, 3, 4]) // 8
    stepped = np.where(ordinary > 0, ordinary - (ordinary - 1) % 6, 0)
    stepped[:, 1] = np.where(stepped[:, 1] == stepped[:, 0], ordinary[:, 1] | 1, stepped[:, 1])
    groups = np.concatenate([marks, np.column_stack([rows, np.minimum(stepped, counts - 1)])])
    launch = groups[:, 0]
    width = np.ones((len(groups), 3), int)
    width[:, 0] = ceil_div(least_items, launches.candidates.local_size.prod(axis=1))[launch]
    first = np.maximum(np.minimum(groups[:, 1:], counts[launch] - width), 0)
    small = np.flatnonzero(launches.candidates.global_size.prod(axis=1, dtype=float) <= SMALL_LAUNCH)
    return np.concatenate(
        [boxes(launch, first, np.minimum(first + width, counts[launch])), whole(launches, small)]
    )


def shared_regions(
    space: Space, marks: Array, reference: Space, its_marks: Array, least_items: int, most_items: float
) -> tuple[Array, Array, Array]:
    """Around the landmarks of both, boxes that each candidate and the reference fill with groups.

    Returns the candidates' groups, the reference's groups for each candidate, and whose boxes are too large.
    """
    ours, theirs = space.launches.candidates.local_size, reference.launches.candidates.local_size
    alike = np.abs(space.wanted - reference.wanted) < np.maximum(ours, theirs)
    # Where the global sizes differ, a box is the same fraction of each launch.
    a, b = (
        np.where(alike, 1, wanted // np.gcd(space.wanted, reference.wanted))
        for wanted in (space.wanted, reference.wanted)
    )
    common = np.gcd(theirs * a, ours * b)
    counts = group_counts(space.launches), np.repeat(group_counts(reference.launches), len(space), axis=0)
    units = theirs * a // common, ours * b // common
    repeats = ceil_div(least_items, (units[0] * ours).prod(axis=1))
    for unit in units:
        unit[:, 0] *= repeats
    last = np.maximum(np.minimum(*(ceil_div(n, unit) for n, unit in zip(counts, units, strict=True))) - 1, 0)
    rows = np.arange(len(space))
    every = np.column_stack([np.repeat(rows, len(its_marks)), np.tile(its_marks[:, 1:], (len(space), 1))])
    parts = [
        np.column_stack([m[:, 0], m[:, 1:] // unit[m[:, 0]]])
        for m, unit in zip((marks, every), units, strict=True)
    ]
    places = np.concatenate(parts)
    places[:, 1:] = np.minimum(places[:, 1:], last[places[:, 0]])
    places = distinct_groups(places)
    items = (np.minimum(units[0], counts[0]) * ours).prod(axis=1, dtype=float) * np.bincount(places[:, 0])
    places = places[items[places[:, 0]] <= most_items]
    launch, box = places[:, 0], places[:, 1:]
    found = [
        boxes(launch, box * unit[launch], np.where(box == last[launch], n[launch], (box + 1) * unit[launch]))
        for n, unit in zip(counts, units, strict=True)
    ]
    return found[0], found[1], items > most_items


def _turning_groups(turning: dict[Value, Domain], launches: Launches) -> Array:
    """From either end, the first group in which a test or a trip count can come out otherwise."""
    values = list(turning.items())
    values = values[:: max(1, ceil_div(len(values), _MAX_TURNING_VALUES))]
    if not values:
        return np.zeros((0, 4), np.int64)
    length, counts = len(launches), np.tile(group_counts(launches), (2, 1))
    points = np.array([_turn(value, loops, launches, counts) for value, loops in values]).reshape(
        -1, 2 * length, 3
    )
    # Where one test bounds x and another y, their corner is what matters.
    nearest = np.where(
        (points >= 0).any(axis=0), np.where(points >= 0, points, counts).min(axis=0, initial=1 << 62), 0
    )
    points = np.where(points >= 0, points, nearest)
    points[:, length:] = counts[length:] - 1 - points[:, length:]
    launch = np.tile(np.arange(length), 2 * len(values))
    groups = distinct_groups(np.column_stack([launch, points.reshape(-1, 3)]))
    count, (_, rank) = np.bincount(groups[:, 0], minlength=length), ragged_range(np.bincount(groups[:, 0]))
    return np.asarray(groups[rank % ceil_div(count, _MAX_TURNS)[groups[:, 0]] == 0])


def _turning_values(facts: Facts) -> Iterator[tuple[Value, Domain]]:
    places: dict[Domain, list[Value]] = {domain: [] for _, domain in facts.syncs}
    places |= {work.domain: [] for work in facts.work}
    for site in facts.sites:
        places.setdefault(site.domain, []).append(site.offset)
        places[site.domain] += site.values() if site.access.kind != "load" else ()
    seen, is_guess = set[Value](), Data({}).is_guess
    for domain, values in places.items():
        loops = tuple(loops_of(domain))
        found = [limit for step in domain if isinstance(step, Repeat) for limit in step.limits]
        for value in walk([*values_of(domain), *values], lambda value: value not in seen and _moves(value)):
            if value not in seen and (turning := _turning_part(value)):
                found.append(turning)
            seen.add(value)
        yield from ((value, loops) for value in found if _moves(value) and not is_guess(value))


def _turning_part(value: Value) -> Value | None:
    """What stays the same over many groups and then changes: a test, or the number of a block of ids."""
    if value.op in TESTS or (value.op in (Op.DIV, Op.SHR) and value.type.is_integer):
        return value
    if value.op in (Op.MIN, Op.MAX):
        return binary(Op.LT, *value.args)
    if value.op is Op.REM:
        return binary(Op.DIV, *value.args)
    if value.op is Op.AND and value.type.is_integer and not varies_in_launch(mask := value.args[1]):
        period = binary(Op.ADD, mask, const(1, mask.type))
        if mask.op is Op.CONST and not mask.integer & 1:
            period = const(mask.integer & -mask.integer, mask.type)
        return binary(Op.DIV, value.args[0], period)
    return None


def _moves(value: Value) -> bool:
    return any(reads_group(value, d) for d in range(3))


def _turn(value: Value, loops: Domain, launches: Launches, counts: Array) -> Array:
    """How many groups from the start, and then from the end, the value first changes; or -1."""
    length, asked = len(counts), np.repeat(np.arange(len(counts)), _PROBES)
    scope, is_backwards = launches.scope(asked % len(launches)), (asked >= len(launches))[:, None]

    def bounds(low: Array, high: Array) -> Array:
        top = counts[asked] - 1.0
        low, high = np.where(is_backwards, top - high, low), np.where(is_backwards, top - low, high)
        ids = {GROUP_IDS[d]: Range(low[:, d], high[:, d]) for d in range(3)}
        return np.array([np.broadcast_to(end, len(asked)) for end in Ranges(scope, loops, ids)(value)])

    low, high = np.zeros((2, len(asked), 3))
    usual, found = bounds(low, high), np.full((length, 3), -1)
    high, changes = counts[asked] - 1.0, np.ones(length, bool)
    for d in (d for d in (2, 1, 0) if reads_group(value, d)):
        first, last = np.zeros(length, np.int64), counts[:, d] - 1
        while (first < last)[changes].any():
            probes = first[:, None] + (last - first)[:, None] * np.arange(_PROBES) // (_PROBES - 1)
            high[:, d] = probes.ravel()
            differs = (bounds(low, high) != usual).any(axis=0).reshape(length, _PROBES)
            changes, place, rows = differs.any(axis=1), differs.argmax(axis=1), np.arange(length)
            first, last = np.where(place > 0, probes[rows, place - 1] + 1, first), probes[rows, place]
        found[:, d] = last
        low[:, d] = high[:, d] = last[asked]
    return np.where(changes[:, None], found, -1)
