"""What the user should know beside the ranking."""

from collections.abc import Iterator

from ..ir.kernel import Assumption
from ..passes.domains import tests_of
from ..passes.facts import Facts
from ..trace.scope import ASSUMED_TRIPS, MAX_FOLLOWED_TRIPS, Data


def assumptions_of(facts: Facts, data: Data) -> Iterator[Assumption]:
    yield from facts.kernel.assumptions
    for loop in facts.loops:
        limits = loop.repeat.limits
        guessed = [limit for limit in limits if data.is_guess(limit)]
        if not limits:
            yield Assumption(
                "unbounded-loop", loop.position, f"no bound was found; taken as {ASSUMED_TRIPS} iterations"
            )
        elif len(guessed) == len(limits):
            text = f"the bound depends on data that was not given; taken as about {ASSUMED_TRIPS} iterations"
            yield Assumption("data-dependent-loop", loop.position, text)
        elif guessed:
            yield Assumption("data-dependent-exit", loop.position, "the loop is taken to run to its bound")
        elif any(source.op == "recur" and source.type.is_float for limit in limits for source in limit.reads):
            text = f"the loop is followed for at most {MAX_FOLLOWED_TRIPS} iterations"
            yield Assumption("followed-loop", loop.position, text)
    seen = set()
    for site in facts.sites:
        access = site.access
        if access.buffer.space != "private" and data.is_guess(site.offset):
            text = f"the index of {access.buffer.name} depends on data that was not given; taken as random"
            yield Assumption("indirect-address", access.position, text)
        tests = {test for test in tests_of(site.domain) if data.is_guess(test)}
        if tests - seen:
            seen |= tests
            text = "a test on data decides whether this runs; taken to hold half of the time"
            yield Assumption("data-dependent-branch", access.position, text)
