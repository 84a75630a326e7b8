"""Whether a kernel can tell how its launch is cut into groups, other than by a race."""

from collections.abc import Mapping
from functools import cached_property

from ..execution.dataflow import Dataflow, dataflow_of, is_pure, operands_of
from ..ir.build import rebuild
from ..ir.kernel import Sync
from ..ir.values import Op, Value, walk
from ..passes.domains import Domain, Repeat, values_of
from ..passes.facts import Facts, Site
from ..passes.flow import NaturalLoop
from ..passes.induction import comparison
from ..passes.polynomial import Polynomial, add, is_affine, multiply, polynomial, value_of
from ..passes.uniformity import GLOBAL_IDS, GLOBAL_OFFSETS, GLOBAL_SIZES, GROUP_IDS, LOCAL_SIZES

_OF_GROUPS = frozenset(
    {Op.LOCAL_ID, Op.GROUP_ID, Op.LOCAL_SIZE, Op.ENQUEUED_SIZE, Op.NUM_GROUPS, Op.WARP_SIZE}
)
_COMMUTING = ({Op.ADD, Op.SUB}, {Op.MIN}, {Op.MAX}, {Op.AND}, {Op.OR}, {Op.XOR})


def sees_groups(value: Value) -> bool:
    return not value.kinds.isdisjoint(_OF_GROUPS)


class Blindness:
    """Rewrites `group_id * local_size + local_id` to the global id, and looks at what is left.

    That holds only where all groups are whole, and where no widened part of such a sum wraps.
    """

    def __init__(self, facts: Facts, sides: Mapping[Value, Value] | None = None) -> None:
        """`sides` has the parameters that stand for a side of the group."""
        self.facts = facts
        self._done: dict[Value, Value] = dict(sides or {})
        self._sides = frozenset(self._done)
        self.rewritten_sums: set[Value] = set()
        """Each must be exact, as `Ranges.is_exact` says."""

    def __call__(self, value: Value) -> Value:
        for part in walk([value], lambda part: part not in self._done and self._is_suspect(part)):
            if part not in self._done:
                self._done[part] = self._rewritten(part) if self._is_suspect(part) else part
        return self._done[value]

    @cached_property
    def flow(self) -> Dataflow:
        return dataflow_of(self.facts.kernel)

    def domain(self, domain: Domain) -> Domain:
        return tuple(
            step._replace(limits=tuple(map(self, step.limits))) if isinstance(step, Repeat) else self(step)
            for step in domain
        )

    def is_blind_at(self, site: Site) -> bool:
        """Whether the same work-items touch the same cells there at every size."""
        values = [self(value) for value in (site.offset, *values_of(site.domain))]
        return not any(sees_groups(value) or _reads_shared(value) for value in values)

    @cached_property
    def values(self) -> set[Value]:
        """All that can affect the result, rewritten."""
        registers = (value for value in self.flow.live if not is_pure(value))
        inputs = [each for register in registers for each in self.flow.inputs.get(register, ())]
        return set(walk(map(self, [*self.flow.roots, *inputs]), is_pure))

    @cached_property
    def is_blind(self) -> bool:
        facts = self.facts
        if any(assumption.id != "printf" for assumption in facts.kernel.assumptions):
            return False
        if any(buffer.space == "local" for buffer in facts.written) or facts.syncs:
            return False
        if any(site.access.buffer.space == "local" and site.emitted for site in facts.sites):
            return False
        # Most kernels that see the groups show it in where they store, which is quick to tell.
        stores = (site.access for site in facts.sites if site.access.kind != "load")
        if any(_shows_groups(self(store.offset)) for store in stores if store.buffer.space != "private"):
            return False
        if any(value.op is Op.UNKNOWN for value in self.flow.live):
            return False
        return not any(value.op in _OF_GROUPS for value in self.values)

    def commutes(self, sites: list[Site]) -> bool:
        """Whether these are all integer atomics whose order cannot matter."""
        updates = [site.access.update for site in sites]
        if not all(u and u.old not in self.flow.live and u.old.type.is_integer for u in updates):
            return False
        actions = {update.action for update in updates if update}
        return len({u.old.type for u in updates if u}) == 1 and any(actions <= each for each in _COMMUTING)

    def strides_over_grid(self, d: int) -> bool:
        """Whether it does all in a loop that hands out indices by the global size, whatever that is."""
        keeps_state = any(buffer.space == "private" for buffer in self.facts.written)
        return not keeps_state and any(self._strides(loop, d) for loop in self.flow.loops)

    def _strides(self, loop: NaturalLoop, d: int) -> bool:
        phis = {phi: given for phi, given in loop.header.phis.items() if phi in self.flow.live}
        if len(phis) != 1 or not next(iter(phis)).type.is_integer:
            return False
        ((phi, given),) = phis.items()
        step = add(polynomial(self(given[loop.latch])), {(phi,): 1}, -1)
        (start,) = (polynomial(self(value)) for block, value in given.items() if block is not loop.latch)
        scale = step.get((GLOBAL_SIZES[d],), 0)
        ids = {GLOBAL_IDS[d], GLOBAL_SIZES[d]}
        shift = value_of(add(start, {(GLOBAL_IDS[d],): scale}, -1))
        if scale <= 0 or len(step) > 1 or not ids.isdisjoint(shift.gist):
            return False
        # Nothing else may read the id or the size.
        others = [
            value for effect in self.flow.effects for value in operands_of(effect)
        ] + self.flow.conditions
        others += [each for other, inputs in self.flow.inputs.items() if other is not phi for each in inputs]
        if not all(ids.isdisjoint(self(value).gist) for value in others):
            return False
        acting = (b for b in self.flow.blocks for e in b.effects if isinstance(e, Sync) or e.kind != "load")
        return loop.blocks.issuperset(acting) and self._ends_at_a_bound(loop, phi)

    def _ends_at_a_bound(self, loop: NaturalLoop, phi: Value) -> bool:
        """Its one exit is `index < bound`, at the top."""
        exits = [block for block in loop.blocks for target in block.exits if target not in loop.blocks]
        if exits != [loop.header] or loop.header.effects:
            return False
        (stay,) = (test for target, test in loop.header.exits.items() if target in loop.blocks)
        if not (compared := comparison(stay)) or compared[0] not in (Op.LT, Op.LE):
            return False
        rest = value_of(add(polynomial(compared[1]), {(phi,): 1}, -1))
        return all(s.op in (Op.ARG, Op.PARAM) for value in (rest, compared[2]) for s in value.gist)

    def _is_suspect(self, value: Value) -> bool:
        return value.op is not Op.PHI and (sees_groups(value) or not self._sides.isdisjoint(value.gist))

    def _rewritten(self, value: Value) -> Value:
        if value.op is Op.ENQUEUED_SIZE:
            return LOCAL_SIZES[value.dimension]
        value = rebuild(value, tuple([self._done[arg] for arg in value.args]))
        if not is_affine(value) or not sees_groups(value):
            return value
        terms = _by_global_ids(polynomial(value))
        if any(sees_groups(atom) for monomial in terms for atom in monomial):
            return value
        self.rewritten_sums.add(value)
        return value_of(terms, value.type)


def _shows_groups(value: Value) -> bool:
    """Other than in the address of a load."""
    return any(
        part.op in _OF_GROUPS for part in walk([value], lambda part: is_pure(part) and sees_groups(part))
    )


def _by_global_ids(terms: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for monomial, coefficient in terms.items():
        product: Polynomial = {(): coefficient}
        atoms = list(monomial)
        for count in [atom for atom in atoms if atom.op is Op.NUM_GROUPS]:
            if (side := LOCAL_SIZES[count.dimension]) in atoms:
                atoms.remove(side)
                atoms[atoms.index(count)] = GLOBAL_SIZES[count.dimension]
        for atom in atoms:
            product = multiply(product, _local_id(atom.dimension) if atom.op is Op.LOCAL_ID else {(atom,): 1})
        total = add(total, product)
    return total


def _local_id(d: int) -> Polynomial:
    corner = multiply({(GROUP_IDS[d],): 1}, {(LOCAL_SIZES[d],): 1})
    return add({(GLOBAL_IDS[d],): 1, (GLOBAL_OFFSETS[d],): -1}, corner, -1)


def _reads_shared(value: Value) -> bool:
    return any(source.op is Op.LOAD and source.read.buffer.space == "local" for source in value.gist)
