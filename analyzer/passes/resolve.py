"""Rids values of phis: a join becomes a selection, and a loop variable a function of the loop's counter."""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import reduce
from itertools import chain, filterfalse

from ..ir.build import binary, const, rebuild, select, substitution
from ..ir.kernel import Access, Block, Buffer, Sync
from ..ir.types import Scalar
from ..ir.values import Op, Origin, Read, Value, node
from .domains import Domain, Repeat
from .flow import Flow, NaturalLoop, Path, all_of, conjuncts, shared_length
from .induction import linear_form, recurrence, trip_counts
from .uniformity import LOCAL_IDS, LOCAL_SIZES

_MAX_RECURRENCE_VARIABLES = 8
_REPLACED = frozenset({Op.PHI, Op.ENQUEUED_SIZE, Op.LOAD})
_ONE = const(1, Scalar.LONG)

Body = NaturalLoop | None
"""Only the phis inside this loop's body are replaced; None stands for the whole kernel."""


class Resolver:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.block_of = {phi: block for block in flow.blocks for phi in block.phis}
        """Where each phi and load is defined."""
        self.written: set[Buffer] = set()
        self.chasing: set[Value] = set()
        """The counters of the loops, among those solved, in which a load gives the next one its address."""
        self._changes: dict[NaturalLoop, set[Buffer | None]] = {loop: set() for loop in flow.loops.values()}
        self._loop_of = {loop.counter: loop for loop in flow.loops.values()}
        self._done: dict[Body, dict[Value, Value]] = defaultdict(dict)
        self._closed: dict[Value, Value] = {}
        self._stays: dict[tuple[NaturalLoop, Body], dict[Value, Value]] = {}
        self._domains: dict[Path, Domain] = {}
        self._steps: dict[Path, dict[Value | NaturalLoop, Sequence[Value | NaturalLoop]]] = defaultdict(dict)
        """What each step of a path comes to, within a nest of loops."""
        for block in flow.blocks:
            for effect in block.effects:
                self._note(effect, block)

    def _note(self, effect: Access | Sync, block: Block) -> None:
        changed: tuple[Buffer | None, ...] = (None,)
        if isinstance(effect, Access):
            changed = effect.targets
            if effect.kind == "load":
                self.block_of.update((v, block) for v in effect.values if v not in self.block_of)
            if effect.kind == "load" and not effect.volatile:
                return
            if effect.kind != "load":
                self.written.update(effect.targets)
        for loop in self._flow.nest[block]:
            self._changes[loop].update(changed)

    def at(self, value: Value, block: Block, scope: Body = None) -> Value:
        """`value` as seen from `block`: counters of loops that have ended are at their last value."""
        value, loop_of = self.expand(value, scope), self._loop_of
        while ended := [loop_of[s] for s in value.gist if s in loop_of and block not in loop_of[s].blocks]:
            loop = max(ended, key=lambda loop: loop.header.index)
            value = substitution({loop.counter: self._last_iteration(loop, scope)})(value)
        return value

    def expand(self, value: Value, scope: Body = None) -> Value:
        if value.kinds.isdisjoint(_REPLACED):
            return value
        done = self._done[scope]
        if (result := done.get(value)) is None:
            if value.args and value in self.block_of:
                result = self._load(value, self.expand(value.args[0], scope))
            elif value.args:
                result = rebuild(value, tuple([self.expand(arg, scope) for arg in value.args]))
            else:
                result = self._phi(value, scope) if value.op is Op.PHI else LOCAL_SIZES[value.dimension]
            done[value] = result
        return result

    def domain(self, block: Block) -> Domain:
        path = self._flow.paths[block]
        if path not in self._domains:
            nest = self._flow.nest[block]
            resolved = self._steps[nest]
            for step in filterfalse(resolved.__contains__, path):
                resolved[step] = conjuncts(self.at(step, block)) if isinstance(step, Value) else [step]
            steps = dict.fromkeys(chain.from_iterable(map(resolved.__getitem__, path)))
            counted = {test for loop in nest for test in self.stays(loop) if loop.counter in test.gist}
            self._domains[path] = tuple(
                step if isinstance(step, Value) else self._repeat(step, steps)
                for step in steps
                if step not in counted
            )
        return self._domains[path]

    def stays(self, loop: NaturalLoop, scope: Body = None) -> dict[Value, Value]:
        """Each test that can end the loop, with the number of iterations for which it does not."""
        if (loop, scope) not in self._stays:
            conditions = [self.at(c, loop.latch, scope) for c in self._flow.stay_conditions(loop)]
            tests = [test for condition in conditions for test in conjuncts(condition)]
            self._stays[loop, scope] = trip_counts(tests, loop.counter)
        return self._stays[loop, scope]

    def _repeat(self, loop: NaturalLoop, passed: Container[Value | NaturalLoop]) -> Repeat:
        # A block that comes before a test also runs in the iteration that fails it.
        limits = (n if test in passed else binary(Op.ADD, n, _ONE) for test, n in self.stays(loop).items())
        return Repeat(loop.counter, tuple(limits), loop.header.unroll)

    def _last_iteration(self, loop: NaturalLoop, scope: Body) -> Value:
        limits = list(self.stays(loop, scope).values())
        if not limits:
            return node(Op.UNKNOWN, Scalar.LONG, (), Origin("trips", loop.counter.loop))
        return reduce(lambda a, b: binary(Op.MIN, a, b), limits)

    def _load(self, load: Value, offset: Value) -> Value:
        """A load of memory that the kernel writes also depends on when, or by whom, it is read."""
        buffer, epoch = load.read
        nest = self._flow.nest[self.block_of[load]]
        shared = buffer in self.written and buffer.space != "private"
        when = [
            loop.counter
            for loop in nest
            if buffer in self._changes[loop] or (shared and None in self._changes[loop])
        ]
        if buffer not in self.written and not when:
            return node(Op.LOAD, load.type, (offset,), Read(buffer, None))
        who = LOCAL_IDS if buffer.space == "private" else ()
        return node(Op.LOAD, load.type, (offset, *when, *who), Read(buffer, ("written", epoch)))

    def _phi(self, phi: Value, scope: Body) -> Value:
        block = self.block_of[phi]
        if scope is not None and (block is scope.header or block not in scope.blocks):
            return phi
        if block in self._flow.loops:
            if phi not in self._closed:
                self._closed[phi] = self._solve(phi, self._flow.loops[block])
            return self.at(self._closed[phi], block, scope)
        paths = {source: self._flow.edge_path(source, block) for source in block.phis[phi]}
        shared = shared_length(list(paths.values()))
        default, *others = sorted(paths, key=lambda source: -len(paths[source]))
        value = block.phis[phi][default]
        for source in others:
            value = select(all_of(paths[source][shared:]), block.phis[phi][source], value)
        return self.at(value, block, scope)

    def _solve(self, phi: Value, loop: NaturalLoop) -> Value:
        """A header's phi in terms of the loop's counter and of values from before the loop."""
        phis = loop.header.phis
        moving = frozenset([*phis, loop.counter])
        system: dict[Value, tuple[Value, Value]] = {}
        linear: dict[Value, Value] = {}
        pending = [phi]
        while pending:
            member = pending.pop()
            if member in system or member in linear:
                continue
            init = next(value for source, value in phis[member].items() if source is not loop.latch)
            update = self.at(phis[member][loop.latch], loop.latch, loop)
            form = linear_form(member, init, update, loop.counter, moving)
            if form is not None:
                linear[member] = form
            else:
                system[member] = init, update
                pending += [other for other in phis if other in update.reads]
        if phi in linear:
            return linear[phi]
        if any(source.op is Op.LOAD and phi in source.reads for source in system[phi][1].reads):
            self.chasing.add(loop.counter)
        known = substitution(linear)
        system = {member: (init, known(update)) for member, (init, update) in system.items()}
        form = linear_form(phi, *system[phi], loop.counter, moving)
        if form is not None:
            return form
        if len(system) <= _MAX_RECURRENCE_VARIABLES and not any(member.type.is_float for member in system):
            return recurrence(phi, system, loop.counter)
        sources = {s for pair in system.values() for value in pair for s in value.reads if not s.args}
        outside = sorted((s for s in sources - moving if s.op is not Op.CARRIED), key=lambda s: s.serial)
        return node(
            Op.UNKNOWN, phi.type, (loop.counter, *outside), Origin("carried", phi.attr, loop.counter.loop)
        )
