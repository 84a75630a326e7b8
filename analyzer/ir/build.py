"""Constructors of values that fold constants and apply the identities that every compiler does."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from .semantics import OPERATIONS, convert
from .types import Scalar
from .values import Op, Value, node

TESTS = frozenset({Op.LT, Op.LE, Op.EQ, Op.NE})
_COMMUTATIVE = frozenset({Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX, Op.EQ, Op.NE})
_LOGICAL = frozenset({Op.AND, Op.OR})
_CONST = Op.CONST
"""Before Python 3.12, looking up a member of an enum costs as much as a call."""
_ZERO_IS_NEUTRAL = frozenset({Op.ADD, Op.SUB, Op.OR, Op.XOR, Op.SHL, Op.SHR})


@lru_cache(maxsize=4096)
def const(number: float, type_: Scalar = Scalar.INT) -> Value:
    """A constant; integers wrap to their type."""
    if type_.is_float:
        with np.errstate(all="ignore"):
            # Adding 0.0 drops the sign of a zero, which interning could not tell apart.
            return node(Op.CONST, type_, (), float(type_.dtype.type(number)) + 0.0)
    if type_ is Scalar.BOOL:
        return node(Op.CONST, type_, (), bool(number))
    span = 1 << 8 * type_.bytes
    lowest = -span // 2 if type_.is_signed else 0
    return node(Op.CONST, type_, (), (int(number) - lowest) % span + lowest)


TRUE, FALSE = const(True, Scalar.BOOL), const(False, Scalar.BOOL)


def leaf(op: Op, attr: str | int | None = None, type_: Scalar = Scalar.INT) -> Value:
    return node(op, type_, (), attr)


LOCAL_IDS = tuple(leaf(Op.LOCAL_ID, d) for d in range(3))


@lru_cache(maxsize=4096)
def _fold(op: Op, a: Value, b: Value) -> Value:
    number = a.type.dtype.type
    with np.errstate(all="ignore"):
        result = OPERATIONS[op](number(a.number), number(b.number))
    return const(result.item(), Scalar.BOOL if op in TESTS else a.type)


def binary(op: Op, a: Value, b: Value) -> Value:
    """A binary operation or test on two values of one type."""
    if a.op is _CONST:
        if b.op is _CONST:
            return _fold(op, a, b)
        if op in _COMMUTATIVE:
            a, b = b, a
    if b.op is _CONST:
        if b.attr == 1 and op in (Op.MUL, Op.DIV):
            return a
        if b.attr == 0 and not a.type.is_float:
            if op in _ZERO_IS_NEUTRAL:
                return a
            if op in (Op.MUL, Op.AND):
                return b
            if op in (Op.NE, Op.EQ) and a.op is Op.CAST and a.args[0].type is Scalar.BOOL:
                return a.args[0] if op is Op.NE else negate(a.args[0])
        if b is TRUE and op in (Op.AND, Op.OR):
            return a if op is Op.AND else b
    elif a is b and op in (Op.AND, Op.OR, Op.MIN, Op.MAX):
        return a
    elif op in _LOGICAL and a.op == b.op is Op.CAST and a.args[0].type is b.args[0].type is Scalar.BOOL:
        return cast(binary(op, a.args[0], b.args[0]), a.type)
    return node(op, Scalar.BOOL if op in TESTS else a.type, (a, b))


def negate(test: Value) -> Value:
    if test.op is Op.CONST:
        return const(not test.number, Scalar.BOOL)
    return test.args[0] if test.op is Op.NOT else node(Op.NOT, Scalar.BOOL, (test,))


def select(test: Value, a: Value, b: Value) -> Value:
    if test.op is Op.CONST or a is b:
        return b if test is FALSE else a
    if test.op is Op.NOT:
        return select(test.args[0], b, a)
    if a.type is Scalar.BOOL:
        if a.op is Op.CONST:
            return binary(Op.OR, test, b) if a.number else binary(Op.AND, negate(test), b)
        if b.op is Op.CONST:
            return binary(Op.OR, negate(test), a) if b.number else binary(Op.AND, test, a)
    return node(Op.SELECT, a.type, (test, a, b))


def cast(value: Value, to: Scalar) -> Value:
    if value.type is to:
        return value
    if to is Scalar.BOOL:
        return binary(Op.NE, value, const(0, value.type))
    if value.op is Op.CONST:
        if to.is_float or not value.type.is_float:
            return const(value.number, to)
        with np.errstate(all="ignore"):
            return const(convert(np.float64(value.number), to).item(), to)
    if value.op is Op.CAST and value.type.is_integer and to.is_integer:
        inner = value.args[0]
        if inner.type is Scalar.BOOL or (inner.type.is_integer and to.bytes <= value.type.bytes):
            return cast(inner, to)
    return node(Op.CAST, to, (value,))


def rebuild(value: Value, args: tuple[Value, ...]) -> Value:
    """The same operation on other operands."""
    if args == value.args:
        return value
    if len(args) == 2 and value.op in OPERATIONS:
        return binary(value.op, *args)
    match value.op:
        case Op.CAST:
            return cast(args[0], value.type)
        case Op.NOT:
            return negate(args[0])
        case Op.SELECT:
            return select(*args)
    return node(value.op, value.type, args, value.attr)


def substitution(replacements: Mapping[Value, Value]) -> Callable[[Value], Value]:
    """A function that replaces leaves, loads or unknowns throughout a value."""
    done = dict(replacements)
    targets = frozenset(replacements)

    def substitute(value: Value) -> Value:
        if not value.abridged and value.reads.isdisjoint(targets):
            return value
        if value not in done:
            done[value] = rebuild(value, tuple([substitute(arg) for arg in value.args]))
        return done[value]

    return substitute
