"""Decides which candidates to check for hazards, and which hazards refuse them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..safety.hazards import Hazard, find_hazards, hazards_of
from .space import Space

_PROBES = 24
_TELLING_GROUP_SIZE = 16
"""Smaller groups are too degenerate to show what a kernel does at every size."""


class Vetting:
    """Checks the candidates asked about and a few probes; if any of them fails, it checks them all."""

    def __init__(self, space: Space, references: Callable[[], tuple[Space, bool] | None]) -> None:
        """`references` gives other launches of the kernel, and whether the user vouches for them."""
        self._space, self._references = space, references
        self.reasons = np.full(len(space), "", object)
        self.excused: list[Hazard] = []
        sized = frozenset(space.sizes)
        can_fail = any(next(hazards_of(facts, sized), None) for facts, _ in space.batches)
        self._checked = np.full(len(space), not can_fail)
        if can_fail:
            self.check(probes(space))

    def check(self, rows: Array) -> bool:
        """Whether this refused any candidate."""
        rows = rows[~self._checked[rows]]
        self._checked[rows] = True
        if not len(rows) or not (found := _find(self._space.take(rows))):
            return False
        if len(rows) < len(self._space):
            found = _find(self._space)
        self._checked[:] = True
        for hazard, mask in sorted(
            found.items(), key=lambda item: (item[0].certain, item[0].id == "overrun")
        ):
            if self._is_excused(hazard, found):
                self.excused.append(hazard)
            else:
                self.reasons[mask] = str(hazard)
        return bool((self.reasons != "").any())

    def _is_excused(self, hazard: Hazard, found: dict[Hazard, Array]) -> bool:
        """What a kernel does at the baseline, or at every size, is no reason to prefer one size."""
        if hazard.certain:
            return False
        if self._reference_hazards is None:
            return _is_universal(hazard, found, self._space)
        space, vouched, elsewhere = self._reference_hazards
        if vouched:
            return hazard in elsewhere
        return _is_universal(hazard, found, self._space) and _is_universal(hazard, elsewhere, space)

    @cached_property
    def _reference_hazards(self) -> tuple[Space, bool, dict[Hazard, Array]] | None:
        references = self._references()
        return None if references is None else (*references, _find(references[0]))


def _find(space: Space) -> dict[Hazard, Array]:
    return find_hazards(space.batches, space.launches, space.sizes)


def _is_universal(hazard: Hazard, found: dict[Hazard, Array], space: Space) -> bool:
    sound = np.ones(len(space), bool)
    for other, mask in found.items():
        sound &= ~(mask & other.certain)
    telling = sound & (space.launches.candidates.local_size.prod(axis=1) >= _TELLING_GROUP_SIZE)
    return hazard in found and bool(found[hazard][telling if telling.any() else sound].all())


def probes(space: Space) -> Array:
    """The extremes of each size and parameter, and some seeded others."""
    candidates = space.launches.candidates
    local = candidates.local_size
    columns = [*local.T, local.prod(axis=1), *candidates.settings.values()]
    extremes = [
        pick(column) for column in columns if column.dtype.kind == "i" for pick in (np.argmin, np.argmax)
    ]
    others = np.random.default_rng(0).choice(len(space), min(_PROBES, len(space)), replace=False)
    return np.unique([*extremes, *others])
