"""Integer values as polynomials over atoms, taking it that no index wraps around."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import attrgetter

from ..ir.build import binary, cast, const
from ..ir.types import Scalar
from ..ir.values import Op, Value

Monomial = tuple[Value, ...]
Polynomial = dict[Monomial, int]

_MAX_TERMS = 48
_MAX_DEGREE = 8
_RING = frozenset({Op.ADD, Op.SUB, Op.MUL})
_AFFINE = _RING | {Op.CAST, Op.SHL}
_by_serial = attrgetter("serial")


def is_affine(value: Value) -> bool:
    """Whether `polynomial` looks into this operation."""
    if value.op not in _AFFINE or not value.type.is_integer or value.type.bytes < 4:
        return False
    if value.op in _RING:
        return True
    return value.args[0].type.is_integer if value.op is Op.CAST else value.args[1].op is Op.CONST


def polynomial(value: Value) -> Polynomial:
    """The result is shared: do not change it."""
    if value.memo is None:
        terms = _expand(value)
        too_large = len(terms) > _MAX_TERMS or any(len(monomial) > _MAX_DEGREE for monomial in terms)
        value.memo = {(value,): 1} if too_large else terms
    result: Polynomial = value.memo
    return result


def _expand(value: Value) -> Polynomial:
    if value.op is Op.CONST and value.type.is_integer:
        number = value.integer
        if value.type.bytes >= 4 and number >= 1 << 8 * value.type.bytes - 1:
            number -= 1 << 8 * value.type.bytes
        return {(): number} if number else {}
    if not is_affine(value):
        return {(value,): 1}
    first = polynomial(value.args[0])
    match value.op:
        case Op.CAST:
            return first
        case Op.SHL:
            return multiply(first, {(): 1 << value.args[1].integer % (8 * value.type.bytes)})
        case Op.MUL:
            return multiply(first, polynomial(value.args[1]))
    return add(first, polynomial(value.args[1]), 1 if value.op is Op.ADD else -1)


def add(a: Polynomial, b: Polynomial, scale: int = 1) -> Polynomial:
    total = dict(a)
    for monomial, coefficient in b.items():
        total[monomial] = total.get(monomial, 0) + scale * coefficient
        if not total[monomial]:
            del total[monomial]
    return total


def multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for left, scale in a.items():
        terms = {tuple(sorted(left + right, key=_by_serial)): c for right, c in b.items()}
        product = add(product, terms, scale)
    return product


def product_of(atoms: Iterable[Value], type_: Scalar = Scalar.LONG) -> Value:
    return reduce(lambda a, b: binary(Op.MUL, a, cast(b, type_)), atoms, const(1, type_))


def value_of(terms: Polynomial, type_: Scalar = Scalar.LONG) -> Value:
    """Equal polynomials give the same value."""
    total = const(0, type_)
    for monomial in sorted(terms, key=lambda m: (terms[m] < 0, not m, [atom.serial for atom in m])):
        coefficient = terms[monomial]
        term = binary(Op.MUL, product_of(monomial, type_), const(abs(coefficient), type_))
        total = binary(Op.ADD if coefficient > 0 else Op.SUB, total, term)
    return total


def collect(terms: Polynomial, is_variable: Callable[[Value], bool]) -> dict[Monomial, Polynomial]:
    """The coefficient of each product of variable atoms; that of `()` is the rest."""
    collected: dict[Monomial, Polynomial] = {}
    for monomial, coefficient in terms.items():
        variable = tuple(atom for atom in monomial if is_variable(atom))
        fixed = tuple(atom for atom in monomial if atom not in variable)
        collected.setdefault(variable, {})[fixed] = coefficient
    return collected
