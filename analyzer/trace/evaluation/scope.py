"""Evaluates values on arrays of points. Rows are points; lanes, where there are any, are columns."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from ...arrays import Array
from ...ir.built_ins import CALLS
from ...ir.semantics import OPERATIONS, convert
from ...ir.types import Scalar
from ...ir.values import Op, Value
from ...passes.induction import ENDLESS_TRIPS, fails_for_good, loop_of
from ...passes.uniformity import (
    GLOBAL_IDS,
    GLOBAL_OFFSETS,
    GROUP_IDS,
    LOCAL_IDS,
    LOCAL_SIZES,
    varies_by_lane,
)
from ..budget import BUDGET_BYTES
from .data import Data, label_of
from .effort import Effort

ASSUMED_TRIPS = 16
"""Of a loop whose bound is data that the user did not give."""
MAX_FOLLOWED_TRIPS = 128
"""How far a loop variable without a closed form is followed."""
LONG_CHAIN = 64
"""Of operations: many accesses are likely to share it, so it is worth computing just once."""
_GUESSED_ROUNDS = 4
"""A variable that unknown data updates is made up anyway."""
_MAX_EFFORT = 1 << 23
_MAX_SEARCH_BITS = 24
_ASSUMED_INDEX_BITS = 20
_TABLE_INDEX_BITS = 16
_MIXERS = np.uint32(0x9E3779B1), np.uint32(0x85EBCA6B)


class Scope:
    """Values of some leaves at each point. Point i lies within point `origin[i]` of the parent."""

    def __init__(
        self,
        data: Data,
        length: int,
        bindings: Mapping[Value, Any],
        parent: Scope | None = None,
        origin: Array | None = None,
    ) -> None:
        self.data, self.length = data, length
        self._parent, self._origin = parent, origin
        self.effort: Effort = parent.effort if parent else Effort()
        self._bound = frozenset(bindings)
        if not self._bound.isdisjoint(LOCAL_IDS + GROUP_IDS):
            self._bound |= _global_ids_of(self._bound)
        self._known: dict[Any, Any] = dict(bindings)
        self._held_bytes = 0

    def __del__(self) -> None:
        self.effort.held_bytes -= self._held_bytes

    def child(self, origin: Array | None, bindings: Mapping[Value, Any] | None = None) -> Scope:
        if origin is None:
            return Scope(self.data, self.length, bindings or {}, self)
        if (
            self._parent
            and self._origin is not None
            and not self._bound
            and 2 * len(origin) >= self._parent.length
        ):
            # It only passes values on. Under a long row of tests, each such scope would keep a copy.
            return self._parent.child(self._origin[origin], bindings)
        return Scope(self.data, len(origin), bindings or {}, self, origin)

    def tidy(self) -> None:
        """Forgets what it has computed, if that is more than the budget."""
        if self._held_bytes > BUDGET_BYTES:
            self._known = {leaf: known for leaf, known in self._known.items() if leaf in self._bound}
            self._hold(-self._held_bytes)

    def _hold(self, size_bytes: int) -> None:
        self._held_bytes += size_bytes
        self.effort.hold(size_bytes)

    def column(self, value: Value) -> Array:
        """Of a value that is the same in all lanes: one entry for each point."""
        result = np.asarray(self(value))
        return result[:, 0] if result.ndim and len(result) == self.length else np.full(self.length, result)

    def __call__(self, value: Value) -> Any:
        result = self._known.get(value)
        if result is None:
            result = self._known[value] = (
                self._inherit(value) if self._inherits(value) else self._compute(value)
            )
            self._hold(result.nbytes)
        return result

    def _inherits(self, value: Value) -> bool:
        if self._parent is None or value.op is Op.CONST or not value.gist.isdisjoint(self._bound):
            return False
        # Where most of the parent's points were dropped, only leaves and long chains are worth fetching.
        return not value.args or 2 * self.length >= self._parent.length or value.height > LONG_CHAIN

    def _inherit(self, value: Value) -> Any:
        assert self._parent is not None
        result = self._parent(value)
        return result if self._origin is None or not np.ndim(result) else result.take(self._origin, axis=0)

    def _compute(self, value: Value) -> Any:
        operation = OPERATIONS.get(value.op)
        if operation is not None:
            return operation(*[self(arg) for arg in value.args])
        match value.op:
            case Op.CONST:
                return value.type.dtype.type(value.number)
            case Op.CAST if value.type.is_integer and self.data.follows_lookup(value.args[0]):
                return convert(self._random_bits(value) >> np.uint32(32 - _TABLE_INDEX_BITS), value.type)
            case Op.CAST:
                return convert(self(value.args[0]), value.type)
            case Op.GLOBAL_ID:
                d = value.dimension
                return (
                    self(GROUP_IDS[d]) * self(LOCAL_SIZES[d]) + self(GLOBAL_OFFSETS[d]) + self(LOCAL_IDS[d])
                )
            case Op.BITCAST if value.type.bytes == value.args[0].type.bytes:
                return np.asarray(self(value.args[0])).view(value.type.dtype)
            case Op.CALL if function := CALLS[value.name]:
                return convert(np.asarray(function(*[self(arg) for arg in value.args])), value.type)
            case Op.LOAD if (elements := self.data.elements_read_by(value)) is not None:
                return elements.take(self(value.args[0]) // value.type.bytes, mode="clip")
            case Op.RECUR:
                return self._recur(value)
            case Op.SEARCH:
                with self.effort.following(_MAX_EFFORT):
                    return self._search(value)
            case Op.LOCAL_ID | Op.GROUP_ID | Op.COUNTER:
                return value.type.dtype.type(0)
        return self._stand_in(value)

    def _stand_in(self, value: Value) -> Any:
        """A pseudo-random number that is equal wherever the operands are, so that uniformity carries over."""
        state = np.uint32(zlib.crc32(label_of(value).encode()))
        for arg in value.args:
            operand = self(arg)
            state = (
                state ^ convert(operand * 4096 if arg.type.is_float else operand, Scalar.UINT)
            ) * _MIXERS[0]
            state = state ^ state >> np.uint32(15)
        random = state * _MIXERS[1] >> np.uint32(32 - _ASSUMED_INDEX_BITS)
        if value.type.is_float:
            return convert(random.astype(np.float32) / np.float32(1 << _ASSUMED_INDEX_BITS), value.type)
        return convert(random & np.uint32(1) if value.type is Scalar.BOOL else random, value.type)

    def guess_test(self, test: Value) -> Any:
        """A test on unknown data holds half of the time, and for all lanes alike if it is uniform."""
        negated = test.op is Op.NOT
        inner = test.args[0] if negated else test
        return self._random_bits(inner) >> np.uint32(31) == negated

    def _random_bits(self, value: Value) -> Any:
        """In place of a value on unknown data, which is not evaluated."""
        state = np.uint32(self.data.digest(value))
        for source in self.data.deciders(value):
            operand = self(source)
            state = state + convert(operand * 4096 if source.type.is_float else operand, Scalar.UINT)
        state = state * _MIXERS[0]
        return (state ^ state >> np.uint32(15)) * _MIXERS[1]

    def guess_trips(self, limit: Value) -> Any:
        """Half of the assumed count either way, if the lanes can disagree."""
        if not varies_by_lane(limit):
            return np.int64(ASSUMED_TRIPS)
        spread = (self(LOCAL_IDS[0]) * 7 + self(LOCAL_IDS[1]) * 3) % (ASSUMED_TRIPS + 1)
        return convert(spread + ASSUMED_TRIPS // 2, Scalar.LONG)

    def _history(self, value: Value, rounds: int) -> list[list[Any]]:
        """The states of a recurrence, kept in the outermost scope with the same points that can have them."""
        system = value.args[1:]
        outside = self._origin is None and all(v.gist.isdisjoint(self._bound) for v in system)
        if self._parent is not None and outside:
            return self._parent._history(value, rounds)
        inits, updates = system[: len(system) // 2], system[len(system) // 2 :]
        if system not in self._known:
            self._known[system] = [[self(init) for init in inits]]
        history: list[list[Any]] = self._known[system]
        while len(history) <= rounds and self.effort.allows(history[-1][0], loop_of(value)):
            state = [*history[-1], np.int64(len(history) - 1)]
            inside = self.child(None, dict(zip(value.system.variables, state, strict=True)))
            history.append([inside(update) for update in updates])
            self._hold(sum(variable.nbytes for variable in history[-1]))
        return history

    def _recur(self, value: Value) -> Any:
        is_guess = self.data.is_guess(value)
        rounds = np.clip(self(value.args[0]), 0, _GUESSED_ROUNDS if is_guess else MAX_FOLLOWED_TRIPS)
        if not is_guess and np.any(rounds < self(value.args[0])):
            self.effort.cut_short.add(loop_of(value))
        first, last = int(rounds.min(initial=MAX_FOLLOWED_TRIPS)), int(rounds.max(initial=0))
        with self.effort.following(0 if is_guess else _MAX_EFFORT):
            history = self._history(value, last)
        last = min(last, len(history) - 1)
        result = history[last][value.system.chosen]
        for k in range(first, last):
            result = np.where(rounds == k, history[k][value.system.chosen], result)
        return result

    def _search(self, value: Value) -> Any:
        test, *limits = value.args
        if self.data.is_guess(test):
            return self.guess_trips(test)

        def holds(iteration: Any) -> Any:
            return self.child(None, {value.iteration: iteration})(test)

        stepwise = not fails_for_good(test, value.iteration)
        most = reduce(np.minimum, map(self, limits), np.int64(ENDLESS_TRIPS))
        trips: Any = np.int64(0)
        running: Any = np.True_
        for k in range(MAX_FOLLOWED_TRIPS if stepwise else 8):
            running = running & (k <= most) & holds(np.int64(k))
            if not running.any():
                return trips
            trips = trips + running
            if stepwise and not self.effort.allows(trips, loop_of(value)):
                break
        if stepwise:
            self.effort.cut_short.add(loop_of(value))
            return np.where(running, most + 1, trips) if limits else trips
        # Double, then bisect.
        bits = 3
        growing = running
        while bits < _MAX_SEARCH_BITS and (growing := growing & holds(np.int64(1 << bits))).any():
            trips, bits = np.where(growing, (1 << bits) + 1, trips), bits + 1
        for bit in reversed(range(bits)):
            trips = trips + (running & holds(trips + (1 << bit) - 1)) * np.int64(1 << bit)
        return np.where(trips >> _MAX_SEARCH_BITS, ENDLESS_TRIPS, trips)


def _global_ids_of(bound: frozenset[Value]) -> frozenset[Value]:
    return frozenset(GLOBAL_IDS[d] for d in range(3) if LOCAL_IDS[d] in bound or GROUP_IDS[d] in bound)
