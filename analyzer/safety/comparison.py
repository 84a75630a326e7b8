"""Compares what two executions left in a buffer."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, distinct, run_starts
from ..errors import Position
from ..execution.machine import Execution
from ..execution.memory import CELL_BITS, Written
from ..ir.kernel import IMAGE_PITCHES, TEXEL_BYTES, Buffer
from ..ir.types import Scalar
from ..ir.values import Op
from .reasons import number_text

CELL_MASK = (1 << CELL_BITS) - 1
_DOUBLE_RTOL, _SINGLE_RTOL, _HALF_RTOL = 1e-9, 1e-4, 1e-2
"""For floats that stayed doubles throughout, and for those that passed through their own bits."""


class Tolerance(NamedTuple):
    rtol: float = 0.0
    atol: float = 0.0
    allows_rounding: bool = True


class Difference(NamedTuple):
    buffer: str
    cell: str
    position: Position
    ours: str | None
    """None if it is left as it was."""
    theirs: str | None


class Outcome:
    """What the launches of an execution have stored in one buffer."""

    def __init__(self, execution: Execution, buffer: Buffer) -> None:
        self.buffer, self._program = buffer, execution.program
        memory = execution.bus.outputs[buffer]
        self.written, self.grain, self._holds_floats = memory.written(), memory.grain, memory.holds_floats

    def is_like(self, other: "Outcome") -> bool:
        return (self.grain, self._holds_floats) == (other.grain, other._holds_floats)

    def shows_nothing(self) -> bool:
        """Whether it holds one value throughout."""
        values = self.written.values
        return bool((values == values[:1]).all()) or self.is_all_nan()

    def is_all_nan(self) -> bool:
        return (
            len(self.written.values) > 0 and self._holds_floats and bool(np.isnan(self.written.values).all())
        )

    def totals(self, launches: int) -> Array:
        """The sum of each launch's values; integers wrap."""
        launch, values = self.written.keys >> CELL_BITS, self.written.values
        totals = np.zeros(launches, values.dtype)
        np.add.at(totals, launch, values)
        return totals

    def differences(
        self, keys: Array, other: "Outcome", its_keys: Array, tolerance: Tolerance
    ) -> dict[int, Difference]:
        """By launch, the first of `keys` at which the other holds something else under `its_keys`."""
        (ours, has), (theirs, it_has) = _at(self.written, keys), _at(other.written, its_keys)
        a = np.where(has, ours.values, theirs.before)
        b = np.where(it_has, theirs.values, ours.before)
        places = np.flatnonzero((has | it_has) & (a != b))
        found: dict[int, Difference] = {}
        for owner, sites, mask in ((self, ours.sites, has[places]), (other, theirs.sites, ~has[places])):
            for site in distinct(sites[places[mask]]).tolist():
                some, type_ = places[mask & (sites[places] == site)], owner._type_at(site)
                x, y = (
                    values[some] if self._holds_floats else values[some].view(type_.dtype)
                    for values in (a, b)
                )
                if type_.is_float:
                    unlike = self._unlike(x.astype(float), y.astype(float), type_, other, tolerance)
                    some, x, y = some[unlike], x[unlike], y[unlike]
                for at in run_starts(keys[some] >> CELL_BITS).tolist():
                    place, key = some[at], int(keys[some[at]])
                    values = (
                        number_text(v[at].item()) if is_in[place] else None
                        for v, is_in in ((x, has), (y, it_has))
                    )
                    position = owner._program.facts.sites[site].access.position
                    cell = self._cell_name(key & CELL_MASK)
                    found.setdefault(key >> CELL_BITS, Difference(self.buffer.name, cell, position, *values))
        return found

    def _unlike(self, a: Array, b: Array, type_: Scalar, other: "Outcome", tolerance: Tolerance) -> Array:
        rounded = self._program.rounds_data or other._program.rounds_data
        rtol = _DOUBLE_RTOL if not rounded else _HALF_RTOL if type_ is Scalar.HALF else _SINGLE_RTOL
        rtol *= tolerance.allows_rounding
        held = other.written.values if self._holds_floats else b
        scale = np.median(np.abs(held[np.isfinite(held)])) if np.isfinite(held).any() else 0.0
        atol = max(rtol * float(scale) / 16, tolerance.atol)
        return ~np.isclose(a, b, max(rtol, tolerance.rtol), atol, equal_nan=True)

    def _type_at(self, site: int) -> Scalar:
        """As which a site's cells are compared. An exchange of a float's bits stores a float."""
        values = self._program.facts.sites[site].access.values
        types = {
            each.type for value in values for each in (value, *(value.args if value.op is Op.BITCAST else ()))
        }
        type_ = min(types, key=lambda type_: (not type_.is_float, type_.name))
        return type_ if type_.bytes == self.grain or self._holds_floats else Scalar(f"uint{8 * self.grain}")

    def _cell_name(self, cell: int) -> str:
        index: Any = cell * self.grain // self.buffer.element.bytes
        if self.buffer.space == "image":
            texel = cell * self.grain // TEXEL_BYTES
            index = f"{texel % IMAGE_PITCHES[1]}, {texel // IMAGE_PITCHES[1] % IMAGE_PITCHES[1]}"
        return f"{self.buffer.name}[{index}]"


def _at(written: Written, keys: Array) -> tuple[Written, Array]:
    if not len(written.keys):
        return Written(*(np.zeros(len(keys), column.dtype) for column in written)), np.zeros(len(keys), bool)
    places = np.minimum(np.searchsorted(written.keys, keys), len(written.keys) - 1)
    return Written(*(column[places] for column in written)), written.keys[places] == keys


def as_launch(keys: Array, launch: Array | int) -> Array:
    return np.asarray((keys & CELL_MASK) | (np.asarray(launch, np.int64) << CELL_BITS))
