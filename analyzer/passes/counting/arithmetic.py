"""The operation that each value is, once a compiler has fused it with its neighbours."""

from math import frexp

from ...ir.build import TESTS, const
from ...ir.costs import costs
from ...ir.kernel import Block, Precision
from ...ir.types import Scalar
from ...ir.values import Op, Value
from .tally import Tally

_LOGIC = frozenset({Op.AND, Op.OR, Op.XOR})
_NARROWED = TESTS | {Op.ADD, Op.SUB, Op.MUL, Op.DIV}
_NEVER_NEGATIVE = frozenset({Op.LOCAL_ID, Op.LOCAL_SIZE, Op.PARAM})
_NAMES = {
    Op.ADD: "add",
    Op.SUB: "add",
    Op.MUL: "mul",
    Op.MIN: "min",
    Op.MAX: "min",
    Op.SHL: "shift",
    Op.SHR: "shift",
}
_NAMES |= dict.fromkeys(_LOGIC, "logic")


def add_operation(tally: Tally, value: Value, block: Block, precision: Precision) -> str:
    """Returns its name."""
    variation = tally.variation(value)
    if value.op in (Op.DIV, Op.REM):
        operation = _division(tally, value, block, precision)
    else:
        operation = _operation(tally, value, precision)
    if operation != "nothing":
        tally.add(block, variation, operation, 2 if value.op is Op.SELECT and value.type.bytes == 8 else 1)
    return operation


def _operation(tally: Tally, value: Value, precision: Precision) -> str:
    op, first, type_ = value.op, value.args[0], value.args[-1].type
    if op in (Op.NOT, Op.BITCAST) or _is_modifier(value) or _is_in_multiply_add(tally, value):
        return "nothing"
    if _joins_tests(value):
        # A comparison also takes one predicate to combine its result with.
        tests = [_test_in(arg) for arg in value.args]
        if all(map(_joins_tests, tests)):
            return "short circuit"
        return "fused join" if any(test.op in TESTS and not _joins_tests(test) for test in tests) else "join"
    match op:
        case Op.CAST:
            return _conversion(tally, value)
        case Op.SELECT | Op.UNKNOWN:
            return "select"
        case Op.CALL:
            type_ = Scalar.LONG if first.type is Scalar.ULONG else first.type
            name = f"{value.name} {'int' if type_.is_integer and type_.bytes < 8 else _name(type_)}"
            # A native function has no double form.
            return _first_known(f"{name} {precision}", name, f"{value.name} float")
    if type_ is Scalar.HALF:
        return "half"
    if op in TESTS:
        return _first_known(f"test {_name(_used_type(tally, value)).removeprefix('u')}", "test")
    user = tally.placement.users[value][0] if tally.has_one_use(value) else None
    if op in _LOGIC and user and user.op in _LOGIC and not any(arg.op in _LOGIC for arg in value.args):
        return "fused logic"
    return f"{_NAMES[op]} {_name(_used_type(tally, value))}"


def _name(type_: Scalar) -> str:
    return str(type_) if type_.bytes >= 4 else "float" if type_.is_float else "int"


def _first_known(*operations: str) -> str:
    return next(operation for operation in operations if operation in costs("sass"))


def _used_type(tally: Tally, value: Value) -> Scalar:
    """Ids are `size_t`, but the compiler knows that they fit 32 bits."""
    if _is_narrowed(tally, value):
        return Scalar.FLOAT
    type_ = value.args[0].type
    if type_.is_integer and type_.bytes == 8 and all(map(_is_widened, value.args)):
        return Scalar.INT if type_.is_signed else Scalar.UINT
    return type_


def _is_narrowed(tally: Tally, value: Value | None) -> bool:
    """One operation in double on floats, such as `x / 9.0`, whose result as a float is that of floats."""
    if value is None or value.op not in _NARROWED or value.args[0].type is not Scalar.DOUBLE:
        return False
    users = () if value.op in TESTS else tally.placement.users[value]
    ends_as_float = all(user and user.op is Op.CAST and user.type is Scalar.FLOAT for user in users)
    return ends_as_float and all(map(_is_float, value.args))


def _is_float(double: Value) -> bool:
    if double.op is Op.CAST:
        return double.args[0].type is Scalar.FLOAT
    return double.op is Op.CONST and const(double.number, Scalar.FLOAT).number == double.number


def _is_widened(value: Value) -> bool:
    if value.op is Op.CAST and value.args[0].type.is_integer:
        return value.args[0].type.bytes < 8 or _is_widened(value.args[0])
    return value.op is Op.CONST and abs(value.number) < 1 << 32


def _is_modifier(value: Value) -> bool:
    """The next instruction negates its operand, or takes its magnitude, for free."""
    if value.op is Op.CALL:
        return value.name == "fabs"
    first = value.args[0]
    return value.op is Op.SUB and value.type.is_float and first.op is Op.CONST and not first.number


def _is_in_multiply_add(tally: Tally, value: Value) -> bool:
    """A product whose only use is a sum becomes part of a multiply-add, which takes one product."""
    if value.op is not Op.MUL or not value.type.is_float or not tally.has_one_use(value):
        return False
    user = tally.placement.users[value][0]
    if user is None or user.op not in (Op.ADD, Op.SUB) or _is_modifier(user):
        return False
    return value is next(arg for arg in user.args if arg.op is Op.MUL and tally.has_one_use(arg))


def _test_in(value: Value) -> Value:
    while value.op is Op.NOT or (value.op is Op.CAST and value.args[0].type is Scalar.BOOL):
        value = value.args[0]
    return value


def _joins_tests(value: Value) -> bool:
    """Such as `(a < b) != (c < d)`, whose operands never become integers."""
    is_logic = value.op in _LOGIC or value.op in (Op.EQ, Op.NE)
    return is_logic and all(_test_in(arg).type is Scalar.BOOL for arg in value.args)


def _conversion(tally: Tally, value: Value) -> str:
    source, to = value.args[0].type, value.type
    if source is Scalar.BOOL:
        is_joined = all(user and _joins_tests(user) for user in tally.placement.users[value])
        return "nothing" if is_joined else "select"
    if not (source.is_float or to.is_float):
        return "move"
    narrowed = tally.placement.users[value] if to is Scalar.DOUBLE else value.args
    if Scalar.DOUBLE in (source, to) and narrowed and all(_is_narrowed(tally, each) for each in narrowed):
        return "nothing"
    names = (_name(type_).removeprefix("u") for type_ in (source, to))
    return _first_known(" to ".join(names), "half")


def _division(tally: Tally, value: Value, block: Block, precision: Precision) -> str:
    (dividend, divisor), type_ = value.args, _used_type(tally, value)
    if type_ is Scalar.INT and all(source.op in _NEVER_NEGATIVE for source in dividend.gist):
        type_ = Scalar.UINT
    by = tally.variation(divisor)
    if type_.is_float:
        is_power = divisor.op is Op.CONST and abs(frexp(divisor.number)[0]) == 0.5
    else:
        # Most tuning macros that divide are powers of two.
        is_power = divisor.op is not Op.CONST or divisor.integer.bit_count() == 1

    def named(form: str) -> str:
        name = f"{form} {_name(type_)}"
        return _first_known(f"{name} {precision}", name)

    if by.constant and not by.loops and is_power:
        return named("mul" if type_.is_float else f"{value.op} by power")
    if precision != "exact" and _is_narrowed(tally, value):
        return "div floats as double"
    if not tally.is_new("quotient", dividend, divisor):
        return "term"  # the remainder follows from the quotient
    if by.constant and not by.loops:
        return named(f"{value.op} by constant")
    if type_.is_float and dividend.op is Op.CONST and abs(dividend.number) == 1:
        return named("reciprocal")
    if type_.is_integer and type_.bytes == 8:
        return "narrowed div"
    if tally.is_new("divisor", divisor):
        tally.add(block, by, named(f"{value.op} prepared"))
    return named(f"{value.op} by fixed")
