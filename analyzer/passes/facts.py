"""All that the passes find out about a kernel, for any launch."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from ..errors import Position
from ..ir.costs import length
from ..ir.kernel import Access, Block, Buffer, Kernel, Sync
from ..ir.values import Op, Value
from .addresses import Address, address_of
from .counting.chains import Chain
from .domains import Domain, Repeat, loops_of, values_of
from .flow import Flow
from .instructions import Work, count_operations
from .placement import Placement, place
from .resolve import Resolver
from .uniformity import known_to_compiler


@dataclass(frozen=True, eq=False)
class Loop:
    position: Position
    domain: Domain
    """Of a whole iteration; it ends with the loop's own Repeat."""
    repeat: Repeat
    parent: Value | None
    instructions: float
    """In one iteration, those of inner loops aside."""
    branches: bool
    """Whether the body has a branch that unrolling would not remove."""
    synchronises: bool
    may_wrap: bool
    """Whether its variable could wrap around, for all that a compiler knows."""


@dataclass(frozen=True, eq=False)
class Site:
    """An access where it stands in the kernel."""

    access: Access
    domain: Domain
    offset: Value
    """The access's offset in terms of ids, counters and arguments."""
    phase: int
    """How many barriers come before it in the text."""
    emitted: bool
    """False for a load that is never used, or that repeats an earlier one."""
    values: Callable[[], tuple[Value, ...]] = field(repr=False)
    """What it loads or stores, in the same terms as `offset`."""

    @property
    def address(self) -> Address:
        return address_of(self.offset)


@dataclass(frozen=True, eq=False)
class Facts:
    kernel: Kernel
    loops: tuple[Loop, ...]
    """Outer ones before those inside them."""
    sites: tuple[Site, ...]
    """In the order of the text."""
    syncs: tuple[tuple[Sync, Domain], ...]
    domain_of: Callable[[Block], Domain] = field(repr=False)
    work: Mapping[Work, float]
    chains: tuple[Chain, ...]
    chasing: frozenset[Value]
    """The counters of the loops in which a load gives the address of the next."""
    written: frozenset[Buffer]
    sources: frozenset[Value]
    """Every id, size, parameter and argument that can affect the result."""
    live_words: int

    def steering_values(self) -> list[Value]:
        """All that decides an address, a branch or a trip count."""
        domains = {site.domain for site in self.sites} | {domain for _, domain in self.syncs}
        domains |= {work.domain for work in self.work} | {loop.domain for loop in self.loops}
        offsets = [site.offset for site in self.sites]
        return offsets + [value for domain in domains for value in values_of(domain)]


def find_facts(kernel: Kernel) -> Facts:
    flow = Flow(kernel)
    resolver = Resolver(flow)
    placement = place(flow, resolver)
    work, wrapping, chains = count_operations(kernel, flow, resolver, placement)
    sites, syncs = _effects(flow, resolver, placement)
    return Facts(
        kernel,
        _loops(flow, resolver, work, sites, wrapping),
        tuple(sites),
        tuple(syncs),
        resolver.domain,
        work,
        chains,
        frozenset(resolver.chasing),
        frozenset(resolver.written),
        frozenset(value for value in placement.blocks if not value.args and value.op is not Op.PHI),
        placement.live_words,
    )


def _effects(
    flow: Flow, resolver: Resolver, placement: Placement
) -> tuple[list[Site], list[tuple[Sync, Domain]]]:
    sites: list[Site] = []
    syncs: list[tuple[Sync, Domain]] = []
    loaded: dict[Value, list[Domain]] = defaultdict(list)

    def resolved(access: Access, block: Block) -> tuple[Value, ...]:
        return tuple(resolver.at(value, block) for value in access.values)

    for block in flow.blocks:
        for effect in block.effects:
            domain = resolver.domain(block)
            if isinstance(effect, Sync):
                syncs.append((effect, domain))
                continue
            emitted = effect.kind != "load" or effect.volatile
            if not emitted:
                for value in (resolver.expand(v) for v in effect.values if v in placement.blocks):
                    if not any(domain[: len(earlier)] == earlier for earlier in loaded[value]):
                        loaded[value].append(domain)
                        emitted = True
            offset = resolver.at(effect.offset, block)
            sites.append(Site(effect, domain, offset, len(syncs), emitted, partial(resolved, effect, block)))
    return sites, syncs


def _is_repeated(work: Work) -> bool:
    return any(
        loop.counter in work.variation.loops - work.variation.folded for loop in loops_of(work.domain)[-1:]
    )


def _loops(
    flow: Flow, resolver: Resolver, work: Mapping[Work, float], sites: list[Site], wrapping: frozenset[Value]
) -> tuple[Loop, ...]:
    instructions: dict[Value, float] = defaultdict(float)
    branching = set()
    synchronising = {
        loop.counter
        for block in flow.blocks
        if any(isinstance(effect, Sync) for effect in block.effects)
        for loop in flow.nest[block]
    }
    # What is hoisted or folded away does not lengthen an unrolled body.
    items = [
        (w.domain, count * length(w.operation) * _is_repeated(w))
        for w, count in work.items()
        if count and not w.variation.constant
    ]
    items += [(site.domain, 1.0) for site in sites if site.access.buffer.space != "private"]
    for domain, count in items:
        if nest := loops_of(domain):
            instructions[nest[-1].counter] += count
            inner = domain[domain.index(nest[-1]) + 1 :]
            if not all(map(known_to_compiler, values_of(inner))):
                branching.add(nest[-1].counter)
    loops = []
    for header, loop in flow.loops.items():
        counter, nest_ = loop.counter, flow.nest[header]
        repeat = Repeat(counter, tuple(resolver.stays(loop).values()), header.unroll)
        domain = (*resolver.domain(header)[:-1], repeat)
        parent = nest_[-2].counter if len(nest_) > 1 else None
        body = instructions[counter], counter in branching, counter in synchronising, counter in wrapping
        loops.append(Loop(header.position, domain, repeat, parent, *body))
    return tuple(loops)
