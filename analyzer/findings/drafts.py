"""Changes a copy of a kernel's IR as a finding proposes, so that the model can time the result.

A draft does the work of the changed kernel. It need not compute the same values.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import accumulate, product

from ..frontend.source import Program, Source
from ..ir.build import TRUE, binary, cast, const, leaf, negate, rebuild
from ..ir.kernel import Access, Block, Buffer, Kernel, Sync, Update
from ..ir.values import Op, Read, Value, node, walk
from ..lowering.datatypes import long
from ..passes.facts import Facts, find_facts
from ..passes.flow import Flow, NaturalLoop
from ..passes.reader import read_program
from ..passes.uniformity import GLOBAL_IDS, GLOBAL_SIZES, GROUP_IDS, LOCAL_IDS, LOCAL_SIZES

Effect = Access | Sync
Change = Callable[[Value], Value]

_PHIS_IN_A_COPY = 1 << 24
_MOST_COPIED_VALUES = 8000
_OF_THE_GROUP = frozenset({Op.LOCAL_ID, Op.GROUP_ID, Op.LOCAL_SIZE, Op.NUM_GROUPS, Op.WARP_SIZE})


def change_of(table: Mapping[Value, Value], again: bool = False) -> Change:
    """Replaces whole values. With `again`, it also does so inside what it puts in."""
    done: dict[Value, Value] = {}

    def change(value: Value) -> Value:
        if value not in done:
            if value in table:
                done[value] = change(table[value]) if again else table[value]
            else:
                done[value] = rebuild(value, tuple([change(arg) for arg in value.args]))
        return done[value]

    return change


def roots_of(kernel: Kernel) -> list[Value]:
    """The values that its effects, phis and branches use."""
    roots: list[Value] = []
    for block in kernel.blocks:
        roots += block.exits.values()
        roots += (value for incoming in block.phis.values() for value in incoming.values())
        for effect in block.effects:
            roots += effect.operands if isinstance(effect, Sync) else (effect.offset, *effect.values)
    return roots


def changed(kernel: Kernel, *copies: Change) -> Kernel:
    """Several copies run jammed together, along the branches of the first, and share what is equal."""
    blocks = {old: replace(old, subscripts=[]) for old in kernel.blocks}
    for old, new in blocks.items():
        new.phis = {
            change(phi): {blocks[source]: change(value) for source, value in incoming.items()}
            for phi, incoming in old.phis.items()
            for change in copies
        }
        new.effects = [each for e in old.effects for each in dict.fromkeys(_effect(e, c) for c in copies)]
        new.exits = {blocks[target]: copies[0](test) for target, test in old.exits.items()}
        new.sources = [blocks[source] for source in old.sources]
    costly = {copies[0](value): position for value, position in list(kernel.costly.items())[::-1]}
    return replace(kernel, blocks=tuple(blocks.values()), costly=costly)


def _effect(effect: Effect, change: Change) -> Effect:
    if change is _same:
        return effect
    if isinstance(effect, Sync):
        operands, results = (tuple(map(change, values)) for values in (effect.operands, effect.results))
        return replace(effect, operands=operands, results=results)
    update = effect.update
    return replace(
        effect,
        offset=change(effect.offset),
        values=tuple(map(change, effect.values)),
        choice=effect.choice and change(effect.choice),
        update=update
        and Update(update.action, change(update.old), update.expected and change(update.expected)),
    )


def _same(value: Value) -> Value:
    return value


class Draft:
    """Its methods take the accesses of the original's sites."""

    def __init__(self, facts: Facts) -> None:
        self.kernel = changed(facts.kernel, _same)
        self._block_of = {id(effect): block for block in self.kernel.blocks for effect in block.effects}
        self._loaded: dict[Value, Value] = {}
        self._before: list[str] = []
        self._after: list[str] = []

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.kernel)

    def block_of(self, access: Access) -> Block:
        return self._block_of[id(access)]

    def loop_of(self, counter: Value) -> NaturalLoop:
        return next(loop for loop in self.flow.loops.values() if loop.counter is counter)

    def put(self, old: Effect, *new: Effect) -> None:
        effects = self._block_of[id(old)].effects
        place = next(place for place, effect in enumerate(effects) if effect is old)
        effects[place : place + 1] = new

    def move(self, access: Access, buffer: Buffer, offset: Value) -> None:
        new = at(access, buffer, offset)
        if access.kind == "load":
            self._loaded.update((a, b) for a, b in zip(access.values, new.values, strict=True) if a is not b)
        self.put(access, new)

    def fresh_load(self, like: Access, offset: Value) -> Access:
        """A load that no other stands for, and that `move` does not replace."""
        load = at(like, like.buffer, offset)
        values = (node(Op.LOAD, v.type, v.args, Read(like.buffer, (v.read.epoch,))) for v in load.values)
        return replace(load, values=tuple(values))

    def through(self, access: Access, offset: Value, array: Buffer, place: Value) -> None:
        """It goes to another offset, and its values pass through a local array and a barrier."""
        wait = Sync("barrier", "group", access.position, fences=frozenset({"local"}))
        fetch = at(replace(access, kind="load"), array, place)
        if access.kind == "load":
            outer = self.fresh_load(access, offset)
            self._loaded.update(zip(access.values, fetch.values, strict=True))
            self.put(access, outer, at(replace(outer, kind="store"), array, place), wait, fetch)
        else:
            outer = replace(access, offset=offset, values=fetch.values)
            self.put(access, at(replace(access, kind="store", update=None), array, place), wait, fetch, outer)

    def keep_in_register(self, *accesses: Access) -> None:
        """They become uses of one private variable."""
        first = accesses[0]
        size = long(max(access.bytes for access in accesses))
        variable = Buffer(f"own {first.buffer.name}", "private", first.buffer.element, first.position, size)
        for access in accesses:
            if access.update:
                self.put(access, replace(at(access, variable, long(0)), kind="store", update=None))
            else:
                self.move(access, variable, long(0))

    def declare(self, name: str, like: Access, size_bytes: int) -> Buffer:
        """A local array."""
        array = Buffer(name, "local", like.buffer.element, like.position, long(size_bytes))
        self.kernel = replace(self.kernel, arrays=(*self.kernel.arrays, array))
        return array

    def discard(self, buffer: Buffer) -> None:
        """A local array that is no longer used and, if it was the last, the barriers."""
        arrays = tuple(array for array in self.kernel.arrays if array is not buffer)
        arguments = tuple(a for a in self.kernel.arguments if a.buffer is not buffer)
        self.kernel = replace(self.kernel, arrays=arrays, arguments=arguments)
        effects = [effect for block in self.kernel.blocks for effect in block.effects]
        if not any(isinstance(effect, Access) and effect.buffer.space == "local" for effect in effects):
            for effect in effects:
                if isinstance(effect, Sync) and not effect.results:
                    self.put(effect)

    def decide(self, source: Block, target: Block, condition: Value) -> None:
        source.exits = {other: condition if other is target else negate(condition) for other in source.exits}

    def ways_to(self, access: Access) -> list[tuple[Block, Block, Value]]:
        """The branches that lead to it, outermost first: each with its side and that side's condition."""
        block = self.block_of(access)
        return [
            (source, target, test)
            for source in self.kernel.blocks[: block.index]
            for target, test in source.exits.items()
            if len(source.exits) > 1 == len(target.sources)
            and self.flow.common_dominator(target, block) is target
        ]

    def run_once(self, loop: NaturalLoop) -> None:
        for source in loop.blocks:
            for target in source.exits.keys() - loop.blocks:
                self.decide(source, target, TRUE)

    def surround(self, before: str = "", after: str = "") -> None:
        """With the bodies of OpenCL kernels, each from its list of parameters on."""
        self._before += [before] * bool(before)
        self._after += [after] * bool(after)

    def finished(self, factors: Sequence[int] = (1, 1, 1), height: int = 0) -> Facts:
        """With each work-item doing the work of so many, in each dimension.

        With a `height`, each group keeps its work, and has only so many rows of work-items for it.
        """
        # Offsets from the facts may hold what only the passes make. Any value that varies alike will do.
        closed = (value for value in walk(roots_of(self.kernel)) if value.op in (Op.RECUR, Op.SEARCH))
        plain = {v: cast(v.args[0], v.type) if v.op is Op.RECUR else const(1, v.type) for v in closed}
        kernel = changed(self.kernel, change_of(self._loaded | plain, again=True))
        if max(factors) > 1:
            kernel = _coarsened(kernel, factors, height)
        before, after = ([_kernel_of(code) for code in codes] for codes in (self._before, self._after))
        return find_facts(_in_turn(kernel, [*before, kernel, *after]) if before or after else kernel)


def at(access: Access, buffer: Buffer, offset: Value) -> Access:
    """The same access at another place."""
    values = access.values
    if access.kind == "load":
        starts = accumulate((value.type.bytes for value in values), initial=0)
        values = tuple(
            node(Op.LOAD, v.type, (binary(Op.ADD, offset, long(start)),), Read(buffer, _epoch_of(v)))
            for v, start in zip(values, starts, strict=False)
        )
    return replace(access, buffer=buffer, offset=offset, values=values, aliases=(), choice=None)


def _epoch_of(value: Value) -> Hashable:
    return value.read.epoch if value.op is Op.LOAD else value.serial


def can_coarsen(facts: Facts, copies: int) -> bool:
    """Whether work-items know only their global ids, and the copies stay small enough to analyse."""
    return (
        not facts.syncs
        and not any(source.op in _OF_THE_GROUP for source in facts.sources)
        and not any(buffer.space in ("private", "local") for buffer in facts.written)
        and copies * sum(1 for _ in walk(roots_of(facts.kernel))) <= _MOST_COPIED_VALUES
    )


def _coarsened(kernel: Kernel, factors: Sequence[int], height: int) -> Kernel:
    """A work-item's elements lie a launch apart in x, which keeps warps adjacent, and together in y."""
    dependent = [_phis_that_read(kernel, id_) for id_ in GLOBAL_IDS]
    phis = [phi for block in kernel.blocks for phi in block.phis]
    numbers: dict[tuple[int, ...], int] = {}
    copies = []
    for steps in product(*map(range, factors)):
        table = {}
        for d, (id_, size) in enumerate(zip(GLOBAL_IDS, GLOBAL_SIZES, strict=True)):
            first = binary(Op.MUL, id_, const(factors[d])) if d else id_
            table[id_] = binary(Op.ADD, first, binary(Op.MUL, const(1) if d else size, const(steps[d])))
            table[size] = binary(Op.MUL, size, const(factors[d]))
        if height:
            side = table[LOCAL_SIZES[1]] = const(height * factors[1])
            row = table[LOCAL_IDS[1]] = binary(Op.ADD, LOCAL_IDS[1], const(height * steps[1]))
            table[GLOBAL_IDS[1]] = binary(Op.ADD, binary(Op.MUL, GROUP_IDS[1], side), row)
        for phi in phis:
            own = tuple(step * (phi in dependent[d]) for d, step in enumerate(steps))
            table[phi] = _renamed(phi, numbers.setdefault(own, len(numbers)))
        copies.append(change_of(table))
    return changed(kernel, *copies)


def _phis_that_read(kernel: Kernel, id_: Value) -> set[Value]:
    found = {id_}
    inputs = {phi: list(incoming.values()) for block in kernel.blocks for phi, incoming in block.phis.items()}
    while more := {p for p in inputs.keys() - found if any(not found.isdisjoint(v.reads) for v in inputs[p])}:
        found |= more
    return found


def _renamed(phi: Value, copy: int) -> Value:
    return leaf(Op.PHI, phi.integer + copy * _PHIS_IN_A_COPY, phi.type)


@lru_cache(maxsize=64)
def _kernel_of(code: str) -> Kernel:
    # Its name sets its loops apart from those of other code.
    source = Source(f"<{hash(code)}>", f"__kernel void added{code}")
    return read_program(Program((source,)), {}, ("cl_khr_fp64",), lambda names: names)[0].kernels[0].kernel


def _in_turn(own: Kernel, parts: Iterable[Kernel]) -> Kernel:
    blocks: list[Block] = []
    arrays: list[Buffer] = []
    for number, part in enumerate(parts, 1):
        names = {} if part is own else {p: _renamed(p, -number) for b in part.blocks for p in b.phis}
        copy = changed(part, change_of(names))
        for end in (block for block in blocks if not block.exits):
            end.exits[copy.entry] = TRUE
            copy.entry.sources.append(end)
        for index, block in enumerate(copy.blocks, len(blocks)):
            block.index = index
        blocks, arrays = [*blocks, *copy.blocks], [*arrays, *part.arrays]
    return replace(own, blocks=tuple(blocks), arrays=tuple(arrays))


def flat_id(shape: Sequence[int]) -> str:
    """A work-item's number in a group of this shape, as OpenCL."""
    steps = (1, shape[0], shape[0] * shape[1])
    return (
        "(int)("
        + " + ".join(f"get_local_id({d}) * {steps[d]}" for d in range(3) if not d or shape[d] > 1)
        + ")"
    )


def group_sum(
    shape: Sequence[int], type_name: str, last_step: str = "", times: int = 1, team: int = 0
) -> str:
    """For `surround`: a tree in local memory for each `team` of work-items, whose first takes `last_step`."""
    items = shape[0] * shape[1] * shape[2]
    team = team or items
    return f"""(__global int *total) {{
        __local {type_name} part[{items}];
        uint own = {flat_id(shape)}, place = {"own" if team == items else f"own % {team}"};
        for (int turn = 0; turn < {times}; turn++) {{
            part[own] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int apart = {team} / 2; apart > 0; apart >>= 1) {{
                if (place < apart) part[own] += part[own + apart];
                barrier(CLK_LOCAL_MEM_FENCE);
            }}
            if (place == 0) {{ {last_step} }}
        }}
    }}"""
