"""Slow functions and divisions that cheaper arithmetic can stand in for."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from ...errors import Position
from ...frontend.options import compiler_flags
from ...ir.build import binary, const
from ...ir.built_ins import CALLS
from ...ir.kernel import Kernel
from ...ir.printing import show
from ...ir.types import Scalar
from ...ir.values import Op, Value, node, walk
from ...passes.facts import find_facts
from ...passes.uniformity import known_to_compiler, varies_in_launch
from ..drafts import change_of, changed, roots_of
from ..finding import Finding, listed
from ..subject import Subject

_POWERS = ("pow", "powr", "pown")
_LARGEST_POWER = 8
_MOST_LINES = 6
_FAST_MATH = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "use_fast_math", "-ffast-math")
_ROUNDING = ", which may change the last bit"


class Cheaper(NamedTuple):
    """What could stand in for one value."""

    value: Value
    evidence: str
    cause: str
    action: str

    def finding(self, position: Position) -> Finding:
        return Finding("slow-function", position, self.evidence, self.action, cause=self.cause)


Rule = Callable[[Value], Cheaper | None]


def _call(name: str, *operands: Value) -> Value:
    return node(Op.CALL, operands[0].type, operands, name)


def _is_call(value: Value, *names: str) -> bool:
    return value.op is Op.CALL and value.name in names


def _power(value: Value) -> Cheaper | None:
    if not _is_call(value, *_POWERS):
        return None
    base, exponent = value.args
    cause = "it takes a logarithm, an exponential and tests for special cases"
    if base.op is Op.CONST and base.number > 0:
        scale = math.log2(base.number)
        spelled = "exp2(y)" if scale == 1 else f"exp2(y * {scale:.9g}{'f' * (value.type is Scalar.FLOAT)})"
        if exponent.type is value.type:
            cheaper = _call("exp2", binary(Op.MUL, exponent, const(scale, value.type)))
            return Cheaper(
                cheaper, f"{value.name} has the constant base {base.number:g}", cause, f"write {spelled}"
            )
    if exponent.op is not Op.CONST or not 0 < abs(exponent.number) <= _LARGEST_POWER or exponent.number % 0.5:
        return None
    whole, has_root = divmod(int(2 * abs(exponent.number)), 2)
    product = reduce(lambda a, b: binary(Op.MUL, a, b), [base] * whole + [_call("sqrt", base)] * has_root)
    spelled = " * ".join(["x"] * whole + ["sqrt(x)"] * has_root)
    if exponent.number == -0.5:
        product, spelled = _call("rsqrt", base), "rsqrt(x)"
    elif exponent.number < 0:
        product = binary(Op.DIV, const(1, value.type), product)
        spelled = f"1 / ({spelled})" if " " in spelled else f"1 / {spelled}"
    evidence = f"{value.name} has the constant exponent {exponent.number:g}"
    return Cheaper(product, evidence, cause, f"write {spelled}")


def _over_root(value: Value) -> Cheaper | None:
    if value.op is not Op.DIV:
        return None
    dividend, divisor = value.args
    root, *others = (
        sorted(divisor.args, key=lambda arg: arg.op is not Op.CALL) if divisor.op is Op.MUL else [divisor]
    )
    if not _is_call(root, "sqrt") or others not in ([], [root.args[0]]):
        return None
    inverse = _call("rsqrt", root.args[0])
    cube = binary(Op.MUL, binary(Op.MUL, inverse, inverse), inverse)
    return Cheaper(
        binary(Op.MUL, dividend, cube if others else inverse),
        "this divides by x * sqrt(x)" if others else "this divides by a square root",
        "the root and the division each refine an estimate of their own",
        f"multiply by {'the cube of rsqrt(x)' if others else 'rsqrt of the same operand'}{_ROUNDING}",
    )


def _by_shared_float(kernel: Kernel) -> Rule:
    uses = Counter(value.args[1] for value in kernel.costly if value.op is Op.DIV and value.type.is_float)

    def rule(value: Value) -> Cheaper | None:
        if value.op is not Op.DIV or uses[value.args[1]] < 2 or _over_root(value) or _by_steady_float(value):
            return None
        return _by_reciprocal(value, f"{uses[value.args[1]]} divisions have one divisor")

    return rule


def _by_reciprocal(value: Value, evidence: str) -> Cheaper | None:
    dividend, divisor = value.args
    if dividend is (one := const(1, value.type)):
        return None
    return Cheaper(
        binary(Op.MUL, dividend, binary(Op.DIV, one, divisor)),
        evidence,
        "a division takes several instructions, and the compiler must keep its rounding",
        "compute the reciprocal once and multiply by it" + _ROUNDING,
    )


def _given_power(subject: Subject) -> Rule:
    def rule(value: Value) -> Cheaper | None:
        if not _is_call(value, *_POWERS) or _power(value) or varies_in_launch(exponent := value.args[1]):
            return None
        names = [source.name for source in exponent.gist if source.op is Op.ARG]
        if not names or not set(names) <= subject.space.launches.arguments.keys():
            return None
        number = const(subject.scope.column(exponent)[0].item(), exponent.type)
        found = _power(_call(value.name, value.args[0], number))
        evidence = f"the exponent {_short(exponent)} of {value.name} is {number.number:g} in this launch"
        return found and found._replace(evidence=evidence, action=f"where it is, {found.action}")

    return rule


def _by_steady_float(value: Value) -> Cheaper | None:
    if value.op is not Op.DIV or not value.type.is_float:
        return None
    dividend, divisor = value.args
    if varies_in_launch(divisor) or not varies_in_launch(dividend):
        return None
    return _by_reciprocal(value, f"this divides by {_short(divisor)}, which is the same in the whole launch")


def _short(value: Value) -> str:
    return text if value.height < 4 and len(text := show(value)) < 40 else "a value"


def _by_steady_integer(subject: Subject) -> Rule:
    def rule(value: Value) -> Cheaper | None:
        if value.op not in (Op.DIV, Op.REM) or not value.type.is_integer:
            return None
        dividend, divisor = value.args
        given = subject.space.launches.arguments
        names = sorted(source.name for source in divisor.gist if source.op is Op.ARG)
        if not names or not set(names) <= given.keys() or varies_in_launch(divisor):
            return None
        if known_to_compiler(divisor) or not (number := int(subject.scope.column(divisor)[0])):
            return None
        return Cheaper(
            binary(value.op, dividend, const(number, value.type)),
            f"this divides integers by {_short(divisor)}, which the compiler does not know",
            "a GPU has no integer divider, but a known divisor becomes a multiplication or a shift",
            f"make {listed(names)} known when the kernel is built, with a macro",
        )

    return rule


def _compared_roots(kernel: Kernel) -> Rule:
    users: dict[Value, list[Value]] = defaultdict(list)
    roots = roots_of(kernel)
    for value in walk(roots):
        for arg in value.args:
            users[arg].append(value)

    def is_against_steady(test: Value) -> bool:
        return test.op in (Op.LT, Op.LE) and not all(map(varies_in_launch, test.args))

    def rule(value: Value) -> Cheaper | None:
        if not _is_call(value, "sqrt") or value in roots or not all(map(is_against_steady, users[value])):
            return None
        evidence, cause = (
            "this square root is only compared with a bound",
            "the squares are in the same order",
        )
        return Cheaper(value.args[0], evidence, cause, "compare its operand with the square of the bound")

    return rule


def _native(language: str) -> Rule:
    def rule(value: Value) -> Cheaper | None:
        if value.op is not Op.CALL or value.type is not Scalar.FLOAT or _power(value):
            return None
        name = "powr" if value.name == "pow" else value.name
        if f"native_{name}" not in CALLS or name.endswith("sqrt"):
            return None
        spelled = f"native_{name}" if language == "opencl" else f"__{value.name}f"
        return Cheaper(
            _call(f"native_{name}", *value.args),
            f"{value.name} is computed to full precision",
            "that takes a range reduction and a polynomial, where the hardware has a rougher instruction",
            f"use {spelled} and its like, only if operands are moderate and about five digits will do",
        )

    return rule


def _matches(kernel: Kernel, rule: Rule) -> dict[Value, Cheaper]:
    return {v: found for v in kernel.costly if not known_to_compiler(v) and (found := rule(v))}


def powers_in(kernel: Kernel) -> Iterator[Finding]:
    yield from (cheaper.finding(kernel.costly[value]) for value, cheaper in _matches(kernel, _power).items())


def slow_powers(subject: Subject) -> Iterator[Finding]:
    return _with_gain(subject, _power)


def slow_arithmetic(subject: Subject) -> Iterator[Finding]:
    rules = [_by_steady_integer(subject), _compared_roots(subject.facts.kernel), _given_power(subject)]
    rules += (
        []
        if _has_fast_math(subject)
        else [_over_root, _by_steady_float, _by_shared_float(subject.facts.kernel)]
    )
    for rule in rules:
        yield from _with_gain(subject, rule)


def precise_functions(subject: Subject) -> Iterator[Finding]:
    if not _has_fast_math(subject):
        yield from _with_gain(subject, _native(subject.facts.kernel.language))


def _has_fast_math(subject: Subject) -> bool:
    return any(flag.endswith(_FAST_MATH) for flag in compiler_flags(subject.problem.program))


def _with_gain(subject: Subject, rule: Rule) -> Iterator[Finding]:
    """One finding for all the places, with the gain of mending them all."""
    kernel = subject.facts.kernel
    if not (matches := _matches(kernel, rule)):
        return
    table = {value: cheaper.value for value, cheaper in matches.items()}
    gain = subject.gain_of(find_facts(changed(kernel, change_of(table, again=True))))
    first = min(matches, key=lambda value: kernel.costly[value])
    finding = matches[first].finding(kernel.costly[first])
    places = {kernel.costly[value][:2] for value in matches} - {finding.position[:2]}
    lines = [str(line) for file, line in sorted(places) if file == finding.position.file]
    others = f"line{'s' * (len(lines) > 1)} {listed(lines)}"
    others = others if len(places) == len(lines) <= _MOST_LINES else f"{len(places)} other lines"
    yield replace(finding, action=finding.action + f"; likewise at {others}" * bool(places), gain=gain)
