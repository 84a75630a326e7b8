"""Closed forms of loop variables and trip counts."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from ..ir.build import binary, cast, const, rebuild, select, substitution
from ..ir.types import Scalar
from ..ir.values import Op, System, Value, Variable, node, walk
from .polynomial import Polynomial, add, collect, polynomial, value_of

ENDLESS_TRIPS = 1 << 40
"""The trip count of a test that never fails."""
_ZERO, _ONE, _ENDLESS = (const(n, Scalar.LONG) for n in (0, 1, ENDLESS_TRIPS))
_NEVER_NEGATIVE = frozenset(
    {
        Op.LOCAL_ID,
        Op.GROUP_ID,
        Op.GLOBAL_ID,
        Op.GLOBAL_OFFSET,
        Op.LOCAL_SIZE,
        Op.NUM_GROUPS,
        Op.GLOBAL_SIZE,
        Op.COUNTER,
        Op.PARAM,
    }
)


def linear_form(
    phi: Value, init: Value, update: Value, counter: Value, moving: frozenset[Value]
) -> Value | None:
    """`init + k * step`, if each iteration adds a step that reads nothing in `moving`."""
    if update is phi:
        return init
    if phi.type.is_float:
        if update.op not in (Op.ADD, Op.SUB) or update.args[0] is not phi:
            return None
        op, step = update.op, update.args[1]
    elif phi.type.is_integer:
        if update.op is Op.CAST and phi.type.bytes < 4:
            update = update.args[0]
        op, step = Op.ADD, value_of(add(polynomial(update), {(phi,): 1}, -1), phi.type)
    else:
        return None
    if not step.reads.isdisjoint(moving):
        return None
    return binary(op, init, binary(Op.MUL, cast(counter, phi.type), step))


def recurrence(phi: Value, system: Mapping[Value, tuple[Value, Value]], counter: Value) -> Value:
    """The value of `phi`, given the first value and the update of each phi that it depends on."""
    variables = (*system, counter)
    bound = tuple(node(Op.CARRIED, v.type, (), Variable(counter, i)) for i, v in enumerate(variables))
    inside = substitution(dict(zip(variables, bound, strict=True)))
    inits = [init for init, _ in system.values()]
    updates = [inside(update) for _, update in system.values()]
    return node(Op.RECUR, phi.type, (counter, *inits, *updates), System(variables.index(phi), bound))


def loop_of(value: Value) -> Value:
    """The counter of the loop that a `recur` or a `search` follows."""
    return (value.system.variables[0] if value.op is Op.RECUR else value.iteration).variable.counter


def comparison(test: Value) -> tuple[Op, Value, Value] | None:
    """An integer test as `lt`, `le`, `eq` or `ne` of two values, without a negation."""
    negated = test.op is Op.NOT
    inner = test.args[0] if negated else test
    if inner.op not in (Op.LT, Op.LE, Op.EQ, Op.NE) or not inner.args[0].type.is_integer:
        return None
    a, b = inner.args
    return (
        ({Op.LT: Op.LE, Op.LE: Op.LT, Op.EQ: Op.NE, Op.NE: Op.EQ}[inner.op], b, a)
        if negated
        else (inner.op, a, b)
    )


@lru_cache(maxsize=4096)
def trip_count(test: Value, counter: Value) -> Value:
    """For how many iterations, from the first, `test` holds."""
    return trip_counts([test], counter)[test]


def _trip_count(test: Value, counter: Value, search: Callable[[Value], Value]) -> Value:
    if counter not in test.gist:
        return select(test, _ENDLESS, _ZERO)
    closed = _closed_trip_count(test, counter)
    return search(test) if closed is None else closed


def trip_counts(tests: Sequence[Value], counter: Value) -> dict[Value, Value]:
    """Of all tests that can end one loop. No search need go past a closed form."""
    iteration = node(Op.CARRIED, Scalar.LONG, (), Variable(counter, -1))
    in_iteration = substitution({counter: iteration})

    def search(test: Value) -> Value:
        return node(Op.SEARCH, Scalar.LONG, (in_iteration(test),), iteration)

    counts = {test: _trip_count(test, counter, search) for test in tests}
    searches = {n for n in counts.values() if n.op is Op.SEARCH and loop_of(n) is counter}
    closed = tuple(n for test, n in counts.items() if n not in searches and counter in test.gist)
    return {test: rebuild(n, n.args + closed) if n in searches else n for test, n in counts.items()}


def fails_for_good(test: Value, iteration: Value) -> bool:
    """Whether the test is an inequality between smooth functions, which is taken to change only once."""
    inner = test.args[0] if test.op is Op.NOT else test
    moving = (value for value in walk(inner.args) if iteration in value.gist and value.args)
    return inner.op in (Op.LT, Op.LE) and all(
        value.op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.SHR, Op.MIN, Op.MAX, Op.CAST)
        and value.type.bytes >= 4
        for value in moving
    )


@lru_cache(maxsize=1024)
def _closed_trip_count(test: Value, counter: Value) -> Value | None:
    compared = comparison(test)
    if compared is None or compared[0] is Op.EQ:
        return None
    op, a, b = compared
    parts = collect(add(polynomial(a), polynomial(b), -1), lambda atom: counter in atom.gist)
    if set(parts) - {()} != {(counter,)}:
        return None
    step_terms, at_start = parts[(counter,)], substitution({counter: _ZERO})
    gap_terms = add({(): 1} if op is Op.LE else {}, parts.get((), {}), -1)
    if op is Op.NE:
        return _steps_to_meet(gap_terms, step_terms, Scalar.LONG if a.type.bytes == 8 else Scalar.INT)
    step = value_of(step_terms)
    if step.op is Op.CONST and step.number <= 0:
        return None
    falls = any(c < 0 for side in (a, b) for monomial, c in polynomial(side).items() if counter in monomial)
    if falls and not a.type.is_signed and (op is Op.LE or step is not _ONE):
        return None  # it can step past zero
    rounded_up = value_of(add(add(gap_terms, step_terms), {(): -1}))
    trips = binary(Op.MAX, binary(Op.DIV, rounded_up, step), _ZERO)
    if not _is_never_negative(step_terms):
        trips = select(binary(Op.LT, _ZERO, step), trips, trip_count(at_start(test), counter))
    if a.type.is_signed or all(_is_never_negative(polynomial(at_start(side))) for side in (a, b)):
        return trips
    # A negative number is a huge one here: on the left it ends the loop at once, and on the right never.
    return select(at_start(test), select(binary(Op.LT, _ZERO, trips), trips, _ENDLESS), _ZERO)


def _steps_to_meet(gap_terms: Polynomial, step_terms: Polynomial, type_: Scalar) -> Value:
    gap, step = (cast(value_of(terms, type_), Scalar.LONG) for terms in (gap_terms, step_terms))
    steps = binary(Op.DIV, gap, step)
    meets = binary(Op.AND, binary(Op.LE, _ZERO, steps), binary(Op.EQ, binary(Op.MUL, steps, step), gap))
    return select(meets, steps, _ENDLESS)


def _is_never_negative(terms: Polynomial) -> bool:
    return all(
        coefficient > 0 and all(atom.op in _NEVER_NEGATIVE or not atom.type.is_signed for atom in monomial)
        for monomial, coefficient in terms.items()
    )
