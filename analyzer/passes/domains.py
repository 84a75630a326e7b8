"""When a block runs: the tests that it stands under and the loops that repeat it."""

from typing import Literal, NamedTuple, cast

from ..ir.values import Value


class Repeat(NamedTuple):
    counter: Value
    limits: tuple[Value, ...]
    """The block runs for as many iterations as the least of these; none if the loop has no bound."""
    unroll: Value | Literal["full"] | None


Domain = tuple[Value | Repeat, ...]


def loops_of(domain: Domain) -> list[Repeat]:
    return [step for step in domain if type(step) is Repeat]


def tests_of(domain: Domain) -> list[Value]:
    return [step for step in domain if type(step) is Value]


def values_of(domain: Domain) -> list[Value]:
    if Repeat not in map(type, domain):
        return list(cast(tuple[Value, ...], domain))
    return [value for step in domain for value in (step.limits if isinstance(step, Repeat) else (step,))]
