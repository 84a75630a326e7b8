"""Decides which candidates to check for hazards, which hazards refuse them, and which are proved."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..problem.expressions import evaluate, names_in
from ..problem.model import LOCAL_NAMES, Problem
from ..problem.names import names_of
from ..problem.space import baseline_rows
from ..safety.hazards import Hazard, find_hazards, hazards_of
from ..safety.padding import padding_obstacles
from ..safety.proof import free_of_races
from ..safety.rules import couples_sizes, sees_groups
from .space import Rows, Space, open_space

Found = Mapping[Hazard, Array]

_PROBES = 24
_FEW_WORK_ITEMS = 1 << 16
"""If the groups of all candidates have no more than this together, all are probes."""
_TELLING_GROUP_SIZE = 4
"""Smaller groups are too degenerate to show what a kernel does at every size."""
_SMALL_SIDES = {1: 512, 2: 32, 3: 8}
_POWERS_OF_TWO = 1 << np.arange(11)


class Vetting:
    """Checks the candidates asked about and a few probes, and then all candidates for what those showed."""

    def __init__(self, problem: Problem, space: Space) -> None:
        self._problem, self._space = problem, space
        self.reasons = np.full(len(space), "", object)
        self.excused: list[Hazard] = []
        sized = frozenset(space.sizes)
        self._open = {hazard for facts, _ in space.batches for hazard, _ in hazards_of(facts, sized)}
        """The hazards that no candidate has shown yet."""
        self._found: dict[Hazard, Array] = {}
        self._checked = np.zeros(len(space), bool)
        if self._open:
            self.check(probes(space))

    def check(self, rows: Array) -> bool:
        """Whether this refused any further candidate."""
        rows = rows[~self._checked[rows] & (self.reasons[rows] == "")]
        self._checked[rows] = True
        if not len(rows) or not self._open or not (shown := _find(self._space.take(rows), self._open)):
            return False
        self._open -= shown.keys()
        vouched = _at_baseline(self._problem, self._space, shown)
        self.excused += vouched or ()
        for certain in (True, False):
            self._search([h for h in shown if h.certain == certain and h not in (vouched or ())])
        if vouched is None:
            self.excused = _at_best_size(self._problem, self._space, self._found)
        before, self.reasons[:] = self.reasons != "", ""
        for hazard in sorted(self._found, key=lambda h: (h.certain, h.id == "overrun", -h.position.line)):
            if hazard not in self.excused:
                self.reasons[self._found[hazard]] = str(hazard)
        return bool(((self.reasons != "") != before).any())

    def _search(self, hazards: Collection[Hazard]) -> None:
        """Among the candidates that are not yet certain to go wrong."""
        rows = np.flatnonzero(~_doomed(self._found, len(self._space)))
        for hazard, mask in _find(self._space.take(rows), hazards).items() if hazards and len(rows) else ():
            self._found[hazard] = np.zeros(len(self._space), bool)
            self._found[hazard][rows] = mask


def _find(space: Space, only: Collection[Hazard] | None = None) -> dict[Hazard, Array]:
    return find_hazards(space.batches, space.launches, space.sizes, only)


def _doomed(found: Found, length: int) -> Array:
    return np.asarray(np.any([np.zeros(length, bool), *(found[h] for h in found if h.certain)], axis=0))


def _at_baseline(problem: Problem, space: Space, hazards: Collection[Hazard]) -> list[Hazard] | None:
    """The doubtful hazards that the user vouches for, or None without a baseline that can launch."""
    rows, doubtful = baseline_rows(problem), [hazard for hazard in hazards if not hazard.certain]
    baseline = None if rows is None else _launchable(problem, space, rows)
    return None if baseline is None else list(_find(baseline, doubtful))


def _at_best_size(problem: Problem, space: Space, found: Found) -> list[Hazard]:
    """A kernel is taken to be right at some size, so what it does at its least hazardous one is no fault."""
    fewest = _fewest(space, found)
    if fewest and (usual := _usual_shapes(problem, space)):
        elsewhere = _fewest(usual, _find(usual))
        if elsewhere is not None and set(elsewhere) & found.keys() < set(fewest):
            return [hazard for hazard in fewest if hazard in elsewhere]
    return fewest or []


def _fewest(space: Space, found: Found) -> list[Hazard] | None:
    """The hazards of the candidate with the fewest, or None if every candidate is certain to go wrong."""
    local, sound = space.launches.candidates.local_size, ~_doomed(found, len(space))
    telling = sound & (local.prod(axis=1) >= _TELLING_GROUP_SIZE)
    rows = np.flatnonzero(telling if telling.any() else sound)
    if not len(rows):
        return None
    counts = sum((mask[rows] for mask in found.values()), np.zeros(len(rows), int))
    is_odd = (local[rows] & (local[rows] - 1)).any(axis=1)
    best = rows[np.lexsort((-local[rows].min(axis=1), is_odd, counts))[0]]
    return [hazard for hazard, mask in found.items() if mask[best]]


def _usual_shapes(problem: Problem, space: Space) -> Space | None:
    """Small and power-of-two groups, by way of the parameters where those are the group's size."""
    dimensions, settings = len(problem.global_size), space.launches.candidates.settings
    small = np.arange(1, _SMALL_SIDES[dimensions] + 1)
    grids = [
        np.reshape(np.meshgrid(*[sides] * dimensions), (dimensions, -1)) for sides in (_POWERS_OF_TWO, small)
    ]
    shapes = np.unique(np.concatenate(grids, axis=1).T, axis=0)
    shapes = shapes[shapes.prod(axis=1) <= space.device.max_group_size]
    rows = {name: column[:1].repeat(len(shapes)) for name, column in settings.items()}
    if not any(isinstance(size, str) for size in problem.local_size or ()):
        rows |= dict(zip(LOCAL_NAMES, shapes.T, strict=False))
        return _launchable(replace(problem, local_size=None), space, rows)
    sides = zip(problem.local_size or (), shapes.T, strict=False)
    rows |= {str(size): column for size, column in sides if size in settings}
    return _launchable(problem, space, rows)


def _launchable(problem: Problem, like: Space, rows: Rows) -> Space | None:
    try:
        space, refusals = open_space(replace(problem, pad=True, restrictions=()), like.device, rows)
    except InputError:
        return None
    return None if refusals.refused.all() else space.take(np.flatnonzero(~refusals.refused))


def probes(space: Space) -> Array:
    """The extremes of each size and parameter, and some seeded others."""
    candidates = space.launches.candidates
    local = candidates.local_size
    if local.prod(axis=1).sum() <= _FEW_WORK_ITEMS:
        return np.arange(len(space))
    columns = [*local.T, local.prod(axis=1), *candidates.settings.values()]
    extremes = [
        pick(column) for column in columns if column.dtype.kind == "i" for pick in (np.argmin, np.argmax)
    ]
    others = np.random.default_rng(0).choice(len(space), min(_PROBES, len(space)), replace=False)
    return np.unique([*extremes, *others])


def proved(problem: Problem, space: Space) -> Array:
    """The candidates whose result cannot depend on the group size."""
    result, launches = np.zeros(len(space), bool), space.launches
    by_parameter = any(problem.parameters.keys() & names_in(size) for size in problem.local_size or ())
    if by_parameter and len(space.batches) > 1:
        return result  # the size may choose the variant
    for facts, rows in space.batches:
        if not sees_groups(facts) and not couples_sizes(problem, facts):
            result[rows] = free_of_races(facts, launches.scope(rows))
    if problem.pad and result.any():
        # The user's word is no proof.
        wanted, names = launches.candidates.global_size.copy(), names_of(problem, launches.candidates)
        for d, size in enumerate(problem.global_size):
            wanted[:, d] = evaluate(size, names, "global")
        unpadded = replace(launches, candidates=replace(launches.candidates, global_size=wanted))
        for facts, rows in space.batches:
            for d in range(launches.dimensions):
                result[rows] &= ~padding_obstacles(facts, unpadded.scope(rows), d)[0]
    return result
