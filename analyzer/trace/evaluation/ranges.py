"""Bounds that hold for every work-item and iteration, by interval arithmetic over all candidates at once."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...ir.types import Scalar
from ...ir.values import Op, Value, walk
from ...passes.domains import Domain, Repeat
from ...passes.induction import ENDLESS_TRIPS, comparison
from ...passes.polynomial import add, collect, is_affine, polynomial, value_of
from ...passes.uniformity import (
    GLOBAL_OFFSETS,
    GROUP_COUNTS,
    GROUP_IDS,
    LOCAL_IDS,
    LOCAL_SIZES,
    varies_in_launch,
)
from .scope import Scope


class Range(NamedTuple):
    low: Any
    high: Any


KEPT_RANGES = 16
"""How many `Ranges` a cache may hold: each has arrays for all candidates."""
_ANY = Range(-np.inf, np.inf)
_LIMITS = {t: (float(np.iinfo(t.dtype).min), float(np.iinfo(t.dtype).max)) for t in Scalar if t.is_integer}
_LIMITS[Scalar.BOOL] = 0.0, 1.0
_ROUNDING = 2.0**-23
# Leaving out a test or an operand only widens the bounds, and keeps the work for one access constant.
_OUTER_TESTS = 24
"""At each end of a domain."""
_OUTER_LIMITS = 8
"""At each end of a loop with many exits."""
_DEEPEST = 100


class Ranges:
    """Within a domain, whose tests narrow the values that they compare."""

    def __init__(self, scope: Scope, domain: Domain, ids: Mapping[Value, Range] | None = None) -> None:
        scope.tidy()
        self._scope = scope
        self._limits: dict[Value, Range] = dict(ids or {})
        self._known: dict[Value, Range] = {}
        self._unwrapped: dict[Value, Range] = {}
        self.reached: Any = np.True_
        """False where no work-item gets there."""
        self._depth = 0
        for place, step in enumerate(domain):
            if isinstance(step, Repeat):
                limits = (*step.limits[:_OUTER_LIMITS], *step.limits[_OUTER_LIMITS:][-_OUTER_LIMITS:])
                trips: Any = reduce(np.minimum, (self(limit).high for limit in limits), np.inf)
                trips = np.where(trips >= ENDLESS_TRIPS, np.inf, trips)
                low, high = self._limits.get(step.counter, Range(0.0, np.inf))
                self._limits[step.counter] = Range(low, np.maximum(np.minimum(trips - 1, high), low))
                self.reached = self.reached & (trips > low)
            elif (
                min(place, len(domain) - 1 - place) < _OUTER_TESTS
                and step.height <= _DEEPEST
                and self.reached.any()
            ):
                self.reached = self.reached & (self(step).high > 0)
                self._assume(step)

    def __call__(self, value: Value) -> Range:
        if value not in self._known:
            self._depth += 1
            is_too_deep = self._depth > _DEEPEST and value.height > _DEEPEST
            low, high = found = _of_type(value) if is_too_deep else self._compute(value)
            self._depth -= 1
            if value.type.is_integer and value.args:
                least, most = _LIMITS[value.type]
                wraps = (low < least) | (high > most)
                if value.type.is_signed and value.type.bytes >= 4:
                    # Signed overflow is undefined, so a mere lack of a bound is no sign of it.
                    wraps, least = wraps & np.isfinite(high - low), -np.inf
                if np.count_nonzero(wraps):
                    self._unwrapped[value] = found
                    top = most if value.type.bytes < 4 else np.inf
                    low, high = np.where(wraps, least, low), np.where(wraps, top, high)
            if limit := self._limits.get(value):
                low, high = np.fmax(low, limit.low), np.fmin(high, limit.high)
            self._known[value] = Range(low, high)
        return self._known[value]

    def is_exact(self, value: Value, in_own_type: bool = False) -> Any:
        """Where an integer equals its polynomial, which knows no wrapping; or does so up to its own wrap."""
        parts = [part for part in walk([value], is_affine) if is_affine(part) and part.op is Op.CAST]
        widened = [part.args[0] for part in parts if part.args[0].type.bytes < part.type.bytes]
        exact: Any = np.True_
        for part in filter(is_affine, widened if in_own_type else [*widened, value]):
            low, high = 0.0, 0.0
            for monomial, scale in polynomial(part).items():
                term = reduce(_RULES[Op.MUL], map(self, monomial), Range(float(scale), float(scale)))
                low, high = low + term.low, high + term.high
            exact = exact & (low >= _LIMITS[part.type][0]) & (high <= _LIMITS[part.type][1])
        return exact

    def _operand(self, value: Value, user: Value) -> Range:
        """Sums and products undo a wrap, as in `(int)(get_global_id(0) - 1)`."""
        found = self(value)
        if not is_affine(user) or value.type.is_signed or value.type.bytes < user.type.bytes:
            return found
        if not varies_in_launch(value):
            return self._exactly(np.asarray(self._scope(value)).view(f"i{value.type.bytes}"))
        if (unwrapped := self._unwrapped.get(value)) is None:
            return found
        bounded = np.isfinite(found.high)
        return Range(
            np.where(bounded, found.low, unwrapped.low), np.where(bounded, found.high, unwrapped.high)
        )

    @staticmethod
    def _exactly(numbers: Any) -> Range:
        exact = np.asarray(numbers, float)
        exact = exact[:, 0] if exact.ndim else exact
        return Range(exact, exact)

    def _assume(self, test: Value) -> None:
        compared = comparison(test)
        if compared is None or compared[0] is Op.NE:
            return
        op, a, b = compared
        for small, large in [(a, b), (b, a)] if op is Op.EQ else [(a, b)]:
            gap = op is Op.LT
            lower, upper = self(small), self(large)
            self._narrow(small, Range(-np.inf, upper.high - gap))
            self._narrow(large, Range(lower.low + gap, np.inf))
        self._known = {value: known for value, known in self._known.items() if not varies_in_launch(value)}
        self._unwrapped.clear()

    def _narrow(self, value: Value, bounds: Range) -> None:
        old = self._limits.get(value, _ANY)
        self._limits[value] = Range(np.fmax(old.low, bounds.low), np.fmin(old.high, bounds.high))
        parts = collect(polynomial(value), varies_in_launch)
        rest = parts.pop((), {})
        if len(parts) == 1 and np.all(self.is_exact(value)):
            ((atoms, scale),) = parts.items()
            if len(atoms) == 1 and atoms[0] is not value and set(scale) == {()} and scale[()] > 0:
                shift = self(value_of(rest))
                low, high = (bounds.low - shift.high) / scale[()], (bounds.high - shift.low) / scale[()]
                self._narrow(atoms[0], Range(np.ceil(low), np.floor(high)))
        elif value.op is Op.CAST and value.args[0].type.is_integer and value.type.bytes >= 4:
            inner = self(value.args[0])
            if np.all((inner.low >= 0) & (inner.high < 1 << 31)):
                self._narrow(value.args[0], bounds)

    def _compute(self, value: Value) -> Range:
        if not varies_in_launch(value):
            return self._exactly(self._scope(value))
        match value.op:
            case Op.LOCAL_ID | Op.GROUP_ID:
                sizes = LOCAL_SIZES if value.op is Op.LOCAL_ID else GROUP_COUNTS
                return Range(0.0, self(sizes[value.dimension]).high - 1)
            case Op.GLOBAL_ID:
                parts = GROUP_IDS, LOCAL_SIZES, LOCAL_IDS, GLOBAL_OFFSETS
                bounds = zip(*(self(ids[value.dimension]) for ids in parts), strict=True)
                return Range(*(group * size + item + offset for group, size, item, offset in bounds))
            case Op.COUNTER:
                return Range(0.0, np.inf)
            case Op.LOAD if (contents := self._scope.data.elements_read_by(value)) is not None:
                return Range(float(contents.min()), float(contents.max()))
            case Op.RECUR:
                return self._recurrence(value)
            case op if op in _RULES:
                low, high = _RULES[op](*(self._operand(arg, value) for arg in value.args))
                if op in (Op.CAST, Op.DIV) and value.type.is_integer:
                    low, high = np.trunc(low), np.trunc(high)
                if value.type.is_float:
                    low, high = low - np.abs(low) * _ROUNDING, high + np.abs(high) * _ROUNDING
                if op in (Op.AND, Op.OR) and value.type is Scalar.BOOL:
                    join = np.minimum if op is Op.AND else np.maximum
                    low, high = (join(a, b) for a, b in zip(*map(self, value.args), strict=True))
                return Range(np.fmax(low, -np.inf), np.fmin(high, np.inf))  # NaN is no bound.
        return _of_type(value)

    def _recurrence(self, value: Value) -> Range:
        """A variable that halves stays between zero and its first value. Before any round, it is that."""
        if np.all(self(value.args[0]).high <= 0):
            return self(value.args[1 + value.system.chosen])
        if len(value.args) == 3:
            _, init, update = value.args
            first = self(init)
            if update.op in (Op.SHR, Op.DIV) and update.args[1].op is Op.CONST and update.args[1].number > 0:
                excess = add(polynomial(update.args[0]), {(value.system.variables[0],): 1}, -1)
                if excess in ({}, {(): 1}):
                    return Range(np.minimum(first.low, 0), np.maximum(first.high, len(excess)))
        return _ANY


def _of_type(value: Value) -> Range:
    return Range(*_LIMITS[value.type]) if value.type in _LIMITS and value.type.bytes < 4 else _ANY


def _corners(operation: Any, a: Range, b: Range) -> Range:
    # Zero times an unbounded value is zero.
    corners = [operation(x, y) for x in a for y in (b[:1] if b.low is b.high else b)]
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    if np.isnan(low).any():
        corners = [np.where(np.isnan(corner), 0.0, corner) for corner in corners]
        low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    return Range(low, high)


def _only_if(valid: Any, found: Range) -> Range:
    return Range(np.where(valid, found.low, -np.inf), np.where(valid, found.high, np.inf))


def _remainder(a: Range, b: Range) -> Range:
    most = np.maximum(np.abs(b.low), np.abs(b.high)) - 1
    low, high = np.fmod(a.low, b.low), np.fmod(a.high, b.low)
    in_one_period = (b.low == b.high) & (a.low >= 0) & (high - low == a.high - a.low)
    return Range(
        np.where(in_one_period, low, np.clip(a.low, -most, 0)),
        np.where(in_one_period, high, np.clip(a.high, 0, most)),
    )


def _mask(a: Range, b: Range) -> Range:
    high = np.minimum(np.where(a.low >= 0, a.high, np.inf), np.where(b.low >= 0, b.high, np.inf))
    return _only_if((a.low >= 0) | (b.low >= 0), Range(0.0, high))


def _bits(a: Range, b: Range) -> Range:
    return _only_if(
        (a.low >= 0) & (b.low >= 0), Range(0.0, np.exp2(np.ceil(np.log2(np.fmax(a.high, b.high) + 1))) - 1)
    )


def _in_block(operation: Any, a: Range, b: Range, otherwise: Range) -> Range:
    """The high bits that stay fixed in both operands are fixed in the result."""
    bounded = (np.maximum(a.high, b.high) < 2.0**52) & (np.minimum(a.low, b.low) >= -(2.0**52))
    a_low, a_high, b_low, b_high = (np.where(bounded, end, 0).astype(np.int64) for end in (*a, *b))
    moving = (a_low ^ a_high) | (b_low ^ b_high)
    free = (1 << np.frexp(np.maximum(moving, 0))[1].astype(np.int64)) - 1
    low = operation(a_low, b_low) & ~free
    found = _only_if(bounded & (moving >= 0), Range(1.0 * low, 1.0 * (low | free)))
    return Range(np.maximum(found.low, otherwise.low), np.minimum(found.high, otherwise.high))


def _equal(a: Range, b: Range) -> Range:
    return Range(1.0 * ((a.high <= b.low) & (b.high <= a.low)), 1.0 * ((a.low <= b.high) & (b.low <= a.high)))


def _opposite(a: Range) -> Range:
    return Range(1 - a.high, 1 - a.low)


def _either(test: Range, a: Range, b: Range) -> Range:
    low = np.minimum(np.where(test.high > 0, a.low, np.inf), np.where(test.low < 1, b.low, np.inf))
    return Range(
        low, np.maximum(np.where(test.high > 0, a.high, -np.inf), np.where(test.low < 1, b.high, -np.inf))
    )


_RULES: dict[str, Any] = {
    Op.CAST: lambda a: a,
    Op.ADD: lambda a, b: Range(a.low + b.low, a.high + b.high),
    Op.SUB: lambda a, b: Range(a.low - b.high, a.high - b.low),
    Op.MUL: lambda a, b: _corners(np.multiply, a, b),
    Op.DIV: lambda a, b: _only_if((b.low > 0) | (b.high < 0), _corners(np.divide, a, b)),
    Op.REM: _remainder,
    Op.SHL: lambda a, b: _corners(lambda x, y: x * np.exp2(y), a, b),
    Op.SHR: lambda a, b: _corners(lambda x, y: np.floor(x / np.exp2(np.maximum(y, 0))), a, b),
    Op.AND: lambda a, b: _in_block(np.bitwise_and, a, b, _mask(a, b)),
    Op.OR: lambda a, b: _in_block(np.bitwise_or, a, b, _bits(a, b)),
    Op.XOR: lambda a, b: _in_block(np.bitwise_xor, a, b, _bits(a, b)),
    Op.MIN: lambda a, b: Range(np.minimum(a.low, b.low), np.minimum(a.high, b.high)),
    Op.MAX: lambda a, b: Range(np.maximum(a.low, b.low), np.maximum(a.high, b.high)),
    Op.LT: lambda a, b: Range(1.0 * (a.high < b.low), 1.0 * (a.low < b.high)),
    Op.LE: lambda a, b: Range(1.0 * (a.high <= b.low), 1.0 * (a.low <= b.high)),
    Op.EQ: _equal,
    Op.NE: lambda a, b: _opposite(_equal(a, b)),
    Op.NOT: _opposite,
    Op.SELECT: _either,
}
