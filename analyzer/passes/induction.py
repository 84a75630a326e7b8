"""Closed forms of loop variables and trip counts. This adds four kinds of value to the graph:

counter[loop]                          the number of the iteration
carried[counter, i]                    a variable that is bound inside one of the next two
recur[i, carried](k, inits, updates)   variable i after k rounds of the updates
search[carried](test, limits)          the first iteration in which the test fails, sought up to the limits
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from ..ir.build import binary, cast, const, rebuild, select, substitution
from ..ir.types import Scalar
from ..ir.values import Value, node, walk
from .polynomial import Polynomial, add, collect, polynomial, value_of

ENDLESS_TRIPS = 1 << 40
"""The trip count of a test that never fails."""
_ZERO, _ONE, _ENDLESS = (const(n, Scalar.LONG) for n in (0, 1, ENDLESS_TRIPS))
_NEVER_NEGATIVE = frozenset(
    {"local_id", "group_id", "global_id", "local_size", "num_groups", "global_size", "counter", "param"}
)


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


def loop_of(value: Value) -> Value:
    """The counter of the loop that a `recur` or a `search` follows."""
    counter: Value = (value.attr[1][0] if value.op == "recur" else value.attr).attr[0]
    return counter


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
    if counter not in test.reads:
        return select(test, _ENDLESS, _ZERO)
    closed = _closed_trip_count(test, counter)
    if closed is not None:
        return closed
    iteration = node("carried", Scalar.LONG, (), (counter, -1))
    return node("search", Scalar.LONG, (substitution({counter: iteration})(test),), iteration)


def trip_counts(tests: Sequence[Value], counter: Value) -> dict[Value, Value]:
    """Of all tests that can end one loop. No search need go past a closed form."""
    counts = {test: trip_count(test, counter) for test in tests}
    searches = {n for n in counts.values() if n.op == "search" and loop_of(n) is counter}
    closed = tuple(n for test, n in counts.items() if n not in searches and counter in test.reads)
    return {test: rebuild(n, n.args + closed) if n in searches else n for test, n in counts.items()}


def fails_for_good(test: Value, iteration: Value) -> bool:
    """Whether the test is an inequality between smooth functions, which is taken to change only once."""
    inner = test.args[0] if test.op == "not" else test
    moving = (value for value in walk(inner.args) if iteration in value.reads and value.args)
    return inner.op in ("lt", "le") and all(
        value.op in ("add", "sub", "mul", "div", "shr", "min", "max", "cast") and value.type.bytes >= 4
        for value in moving
    )


def _closed_trip_count(test: Value, counter: Value) -> Value | None:
    compared = comparison(test)
    if compared is None or compared[0] == "eq":
        return None
    op, a, b = compared
    parts = collect(add(polynomial(a), polynomial(b), -1), lambda atom: counter in atom.reads)
    if set(parts) - {()} != {(counter,)}:
        return None
    step_terms, at_start = parts[(counter,)], substitution({counter: _ZERO})
    gap_terms = add({(): 1} if op == "le" else {}, parts.get((), {}), -1)
    if op == "ne":
        return _steps_to_meet(gap_terms, step_terms, Scalar.LONG if a.type.bytes == 8 else Scalar.INT)
    step = value_of(step_terms)
    if step.op == "const" and step.attr <= 0:
        return None
    falls = any(c < 0 for side in (a, b) for monomial, c in polynomial(side).items() if counter in monomial)
    if falls and not a.type.is_signed and (op == "le" or step is not _ONE):
        return None  # it can step past zero
    rounded_up = value_of(add(add(gap_terms, step_terms), {(): -1}))
    trips = binary("max", binary("div", rounded_up, step), _ZERO)
    if not _is_never_negative(step_terms):
        trips = select(binary("lt", _ZERO, step), trips, trip_count(at_start(test), counter))
    if a.type.is_signed or all(_is_never_negative(polynomial(at_start(side))) for side in (a, b)):
        return trips
    # A negative number is a huge one here: on the left it ends the loop at once, and on the right never.
    return select(at_start(test), select(binary("lt", _ZERO, trips), trips, _ENDLESS), _ZERO)


def _steps_to_meet(gap_terms: Polynomial, step_terms: Polynomial, type_: Scalar) -> Value:
    gap, step = (cast(value_of(terms, type_), Scalar.LONG) for terms in (gap_terms, step_terms))
    steps = binary("div", gap, step)
    meets = binary("and", binary("le", _ZERO, steps), binary("eq", binary("mul", steps, step), gap))
    return select(meets, steps, _ENDLESS)


def _is_never_negative(terms: Polynomial) -> bool:
    return all(
        coefficient > 0 and all(atom.op in _NEVER_NEGATIVE or not atom.type.is_signed for atom in monomial)
        for monomial, coefficient in terms.items()
    )
