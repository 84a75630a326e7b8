"""Work-group and sub-group functions."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ..arrays import Array, run_starts
from ..ir.kernel import Sync
from .lanes import Lanes

Collective = Callable[["Teams", Sequence[Array], int], list[Array]]
"""Of the teams, the operands, and how many of those are components of the first."""

_FOLD = re.compile(r"(reduce|scan_inclusive|scan_exclusive)_(add|mul|min|max|and|or|xor)")
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.fmin,
    "max": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_BITS = np.arange(128)
_OF_BALLOTS: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(("inverse_ballot", "ballot_bit_extract"), lambda bits, at: (bits * (at == _BITS)).sum(1)),
    "ballot_bit_count": lambda bits, _: bits.sum(1),
    "ballot_inclusive_scan": lambda bits, at: (bits * (at >= _BITS)).sum(1),
    "ballot_exclusive_scan": lambda bits, at: (bits * (at > _BITS)).sum(1),
    "ballot_find_lsb": lambda bits, _: bits.argmax(1),
    "ballot_find_msb": lambda bits, _: (bits * _BITS).max(1),
}


class Teams:
    """The groups or warps that some lanes make up."""

    def __init__(self, sync: Sync, lanes: Lanes) -> None:
        crowd, self.lanes = lanes.crowd, lanes
        self.first = crowd.start[lanes.group] if sync.scope == "group" else lanes.warp
        """The lane with which each lane's team begins."""
        size = crowd.start[lanes.group] + crowd.size[lanes.group] - self.first
        self.size = size if sync.scope == "group" else np.minimum(size, crowd.warp_size)
        self.starts = run_starts(self.first)
        self.counts = np.diff(self.starts, append=len(lanes))
        self.place = lanes.index - self.first
        self.strayed = np.zeros(len(lanes), bool)
        """Where a lane has asked for the value of one that is not there."""

    def fetch(self, values: Sequence[Array], place: Array) -> list[Array]:
        wanted = self.first + place
        found = np.minimum(np.searchsorted(self.lanes.index, wanted), len(wanted) - 1)
        self.strayed = (self.lanes.index[found] != wanted) | (place < 0) | (place >= self.size)
        return [each[found] for each in values]


@cache
def collective_of(name: str) -> Collective | None:
    action = name.partition("_group_")[2].removeprefix("non_uniform_")
    if match := _FOLD.fullmatch(action):
        return lambda teams, operands, _: [_fold(teams, match[1], match[2], each) for each in operands]
    if action in ("any", "all"):
        operation = "max" if action == "any" else "min"
        return lambda teams, operands, _: [_fold(teams, "reduce", operation, (operands[0] != 0).astype("i4"))]
    if action == "elect":
        return lambda teams, *_: [np.isin(np.arange(len(teams.first)), teams.starts).astype("i4")]
    if action == "broadcast_first":
        return lambda teams, operands, _: [np.repeat(each[teams.starts], teams.counts) for each in operands]
    if action == "all_equal":
        return _all_equal
    if action == "ballot":
        return _ballot
    if action in _OF_BALLOTS:
        return partial(_of_ballot, _OF_BALLOTS[action])
    if action in ("broadcast", "shuffle", "shuffle_xor") or (
        action in ("shuffle_up", "shuffle_down") and not name.startswith("intel_")
    ):
        return partial(_shuffle, action)
    return None


def _fold(teams: Teams, kind: str, operation: str, values: Array) -> Array:
    ufunc = _UFUNCS[operation]
    if kind == "reduce":
        return np.repeat(ufunc.reduceat(values, teams.starts, dtype=values.dtype), teams.counts)
    rank, values = np.arange(len(values)) - np.repeat(teams.starts, teams.counts), values.copy()
    for level in range(int(teams.counts.max() - 1).bit_length()):
        later = np.flatnonzero(rank >= 1 << level)
        values[later] = ufunc(values[later], values[later - (1 << level)])
    if kind == "scan_exclusive":
        values = np.roll(values, 1)
        values[teams.starts] = _identity(operation, values.dtype)
    return values


def _all_equal(teams: Teams, operands: Sequence[Array], _: int) -> list[Array]:
    agrees = operands[0] == np.repeat(operands[0][teams.starts], teams.counts)
    return [_fold(teams, "reduce", "min", agrees.astype("i4"))]


def _ballot(teams: Teams, operands: Sequence[Array], _: int) -> list[Array]:
    bits = (operands[0] != 0).astype("u4") << (teams.place % 32).astype("u4")
    return [_fold(teams, "reduce", "or", bits * (teams.place // 32 == word)) for word in range(4)]


def _of_ballot(
    function: Callable[..., Array], teams: Teams, operands: Sequence[Array], _: int
) -> list[Array]:
    """`function` takes a row of bits for each lane, without those past its warp, and a lane's number."""
    words = np.stack(operands[:4], axis=1).astype("<u4")
    bits = np.unpackbits(words.view("u1"), axis=1, bitorder="little") * (teams.size[:, None] > _BITS)
    index = operands[4] if len(operands) > 4 else teams.place
    return [function(bits, index[:, None]).astype("i4")]


def _identity(operation: str, dtype: np.dtype[np.generic]) -> float:
    lowest, highest = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype.name).min, np.iinfo(dtype.name).max)
    )
    return {"mul": 1, "min": highest, "max": lowest, "and": -1 if lowest else highest}.get(operation, 0)


def _shuffle(action: str, teams: Teams, operands: Sequence[Array], width: int) -> list[Array]:
    index, *further = (each.astype(np.int64) for each in operands[width:])
    sides = teams.lanes.crowd.sides[teams.lanes.group]
    for d, coordinate in enumerate(further, 1):
        index = index + coordinate * sides[:, :d].prod(axis=1)
    places = {
        "shuffle_xor": teams.place ^ index,
        "shuffle_up": teams.place - index,
        "shuffle_down": teams.place + index,
    }
    return teams.fetch(operands[:width], places.get(action, index))
