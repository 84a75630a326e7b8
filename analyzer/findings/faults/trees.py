"""A reduction tree whose active work-items lie far apart, or step through the banks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...ir.build import binary, cast, const
from ...ir.types import Scalar
from ...ir.values import Op, Value, walk
from ...lowering.datatypes import long
from ...passes.domains import loops_of, tests_of
from ...passes.facts import Facts, Loop, Site
from ...passes.uniformity import LOCAL_IDS, varies_by_lane
from ..description import picks_one
from ..drafts import Draft
from ..finding import Finding
from ..subject import Subject


class Tree(NamedTuple):
    loop: Loop
    store: Site
    sites: tuple[Site, ...]
    """The loop's accesses to the arrays that it stores to."""
    is_strided: bool

    @property
    def finding(self) -> Finding:
        name = self.store.access.buffer.name
        if self.is_strided:
            evidence = f"each step of this tree doubles the distance between neighbours' cells of {name}"
            cause = "their accesses fall into ever fewer banks"
        else:
            evidence = "each step of this tree picks its work-items by a remainder of their id"
            cause = "the few that are active are spread over all warps, so that every warp runs every step"
        action = (
            f"start with a distance of half the group and halve it: if (id < distance) combine {name}[id] "
            f"with {name}[id + distance]"
        )
        return Finding("scattered-tree", self.store.access.position, evidence, action, cause=cause)


def trees_in(facts: Facts) -> Iterator[Tree]:
    with_barrier = {loop.counter for _, domain in facts.syncs for loop in loops_of(domain)[-1:]}
    for loop in (loop for loop in facts.loops if loop.repeat.counter in with_barrier):
        counter = loop.repeat.counter
        inside = [s for s in facts.sites if [each.counter for each in loops_of(s.domain)[-1:]] == [counter]]
        stores = [s for s in inside if s.access.kind == "store" and s.access.buffer.space != "private"]
        arrays = {site.access.buffer for site in stores}
        if not stores or len(arrays) < len({(site.access.buffer, site.address.terms) for site in stores}):
            continue
        store, sites = stores[0], tuple(site for site in inside if site.access.buffer in arrays)
        tests = [t for t in tests_of(store.domain) if counter in t.gist and varies_by_lane(t) and _on_ids(t)]
        has_partner = any(
            s.access.kind == "load" and s.offset is not store.offset and counter in s.offset.gist
            for s in sites
        )
        is_strided = any(counter in i.gist and varies_by_lane(i) for i, _ in store.address.terms)
        is_sparse = any(_is_remainder(part, counter) for part in walk(tests))
        if tests and has_partner and (is_strided or is_sparse) and _only_root_is_used(facts, sites):
            yield Tree(loop, store, sites, is_strided)


def outside_trees(facts: Facts) -> Facts:
    """Without the accesses whose bank conflicts end when their tree is mended."""
    mended = {site for tree in trees_in(facts) for site in tree.sites}
    return replace(facts, sites=tuple(site for site in facts.sites if site not in mended))


def _on_ids(test: Value) -> bool:
    return not any(source.op in (Op.LOAD, Op.UNKNOWN) for source in test.gist)


def _is_remainder(value: Value, counter: Value) -> bool:
    return (
        value.op in (Op.REM, Op.AND)
        and value.type.is_integer
        and sorted((varies_by_lane(arg), counter in arg.gist) for arg in value.args) == [(0, 1), (1, 0)]
    )


def _only_root_is_used(facts: Facts, sites: tuple[Site, ...]) -> bool:
    """A scan needs the partial sums where this tree leaves them."""
    arrays, is_read = {site.access.buffer for site in sites}, False
    for site in facts.sites[facts.sites.index(sites[-1]) + 1 :]:
        if site.access.buffer in arrays:
            if varies_by_lane(site.offset) and not any(map(picks_one, tests_of(site.domain))):
                return is_read and site.access.kind == "store"
            is_read |= site.access.kind == "load"
    return is_read or all(buffer.space == "global" for buffer in arrays)


def scattered_trees(subject: Subject) -> Iterator[Finding]:
    """The gain is that of mending them all."""
    trees = [tree for tree in trees_in(subject.facts) if subject.executions(tree.store)]
    if trees:
        draft = Draft(subject.facts)
        for tree in trees:
            _gather(draft, tree, subject.shape)
        gain = subject.gain_of(draft.finished())
        yield from (replace(tree.finding, gain=gain) for tree in trees)


def _gather(draft: Draft, tree: Tree, shape: tuple[int, ...]) -> None:
    """The steps of the mended tree, in the opposite order."""
    loop = draft.loop_of(tree.loop.repeat.counter)
    own = LOCAL_IDS[0]
    if shape[1] > 1:
        own = binary(Op.ADD, own, binary(Op.MUL, LOCAL_IDS[1], const(shape[0])))
    distance = binary(Op.SHL, const(1), cast(loop.counter, Scalar.INT))
    for source, target, condition in draft.ways_to(tree.store.access):
        if source in loop.blocks and varies_by_lane(condition) and _on_ids(condition):
            draft.decide(source, target, binary(Op.LT, own, distance))
    for site in tree.sites:
        is_own = site.address.terms == tree.store.address.terms or site.access.kind == "store"
        index = cast(own if is_own else binary(Op.ADD, own, distance), Scalar.LONG)
        draft.move(site.access, site.access.buffer, binary(Op.MUL, index, long(site.access.bytes)))
