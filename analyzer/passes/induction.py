"""Closed forms of loop variables and trip counts. This adds four kinds of value to the graph:

counter[loop]                          the number of the iteration
carried[counter, i]                    a variable that is bound inside one of the next two
recur[i, carried](k, inits, updates)   variable i after k rounds of the updates
search[carried](test)                  the first iteration in which the test fails
"""

from collections.abc import Mapping
from functools import lru_cache

from ..ir.build import binary, cast, const, select, substitution
from ..ir.types import Scalar
from ..ir.values import Value, node
from .polynomial import Polynomial, add, collect, polynomial, value_of

_ZERO = const(0, Scalar.LONG)


def linear_form(
    phi: Value, init: Value, update: Value, counter: Value, moving: frozenset[Value]
) -> Value | None:
    """`init + k * step`, if each iteration adds a step that reads nothing in `moving`."""
    if update is phi:
        return init
    if phi.type.is_float:
        if update.op not in ("add", "sub") or update.args[0] is not phi:
            return None
        op, step = update.op, update.args[1]
    elif phi.type.is_integer:
        if update.op == "cast" and phi.type.bytes < 4:
            update = update.args[0]
        op, step = "add", value_of(add(polynomial(update), {(phi,): 1}, -1), phi.type)
    else:
        return None
    if not step.reads.isdisjoint(moving):
        return None
    return binary(op, init, binary("mul", cast(counter, phi.type), step))


def recurrence(phi: Value, system: Mapping[Value, tuple[Value, Value]], counter: Value) -> Value:
    """The value of `phi`, given the first value and the update of each phi that it depends on."""
    variables = (*system, counter)
    bound = tuple(node("carried", v.type, (), (counter, i)) for i, v in enumerate(variables))
    inside = substitution(dict(zip(variables, bound, strict=True)))
    inits = [init for init, _ in system.values()]
    updates = [inside(update) for _, update in system.values()]
    return node("recur", phi.type, (counter, *inits, *updates), (variables.index(phi), bound))


def comparison(test: Value) -> tuple[str, Value, Value] | None:
    """An integer test as `lt`, `le`, `eq` or `ne` of two values, without a negation."""
    negated = test.op == "not"
    inner = test.args[0] if negated else test
    if inner.op not in ("lt", "le", "eq", "ne") or not inner.args[0].type.is_integer:
        return None
    a, b = inner.args
    return ({"lt": "le", "le": "lt", "eq": "ne", "ne": "eq"}[inner.op], b, a) if negated else (inner.op, a, b)


@lru_cache(maxsize=4096)
def trip_count(test: Value, counter: Value) -> Value:
    """For how many iterations, from the first, `test` holds."""
    closed = _closed_trip_count(test, counter)
    if closed is not None:
        return closed
    iteration = node("carried", Scalar.LONG, (), (counter, -1))
    return node("search", Scalar.LONG, (substitution({counter: iteration})(test),), iteration)


def _closed_trip_count(test: Value, counter: Value) -> Value | None:
    compared = comparison(test)
    if compared is None or compared[0] == "eq":
        return None
    op, a, b = compared
    parts = collect(add(polynomial(a), polynomial(b), -1), lambda atom: counter in atom.reads)
    if set(parts) - {()} != {(counter,)}:
        return None
    step = value_of(parts[(counter,)])
    gap_terms: Polynomial = add({(): 1} if op == "le" else {}, parts.get((), {}), -1)
    gap = value_of(gap_terms)
    if op == "ne":
        return binary("max", binary("div", gap, step), _ZERO)
    if step.op == "const" and step.attr <= 0:
        return None
    rounded_up = value_of(add(add(gap_terms, parts[(counter,)]), {(): -1}))
    trips = binary("max", binary("div", rounded_up, step), _ZERO)
    may_wrap = not a.type.is_signed and any(c < 0 for side in (a, b) for c in polynomial(side).values())
    return select(substitution({counter: _ZERO})(test), trips, _ZERO) if may_wrap else trips
