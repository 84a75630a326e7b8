"""A kernel in SSA form: basic blocks of effects in a control-flow graph, over the values of values.py.

Pure values belong to no block. A block holds what must happen there: phis, accesses and barriers.
"""

from __future__ import annotations

import builtins
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from ..errors import Position
from ..frontend.source import Language
from .types import Scalar
from .values import Op, Value

if TYPE_CHECKING:
    import networkx as nx

AddressSpace = Literal["global", "constant", "local", "private", "image"]
Precision = Literal["default", "exact", "relaxed"]

UNREAD_TEMPLATE = "unread-template"
"""The assumption of a kernel that is only listed: it is empty, for want of its template's arguments."""

# An image is addressed as if it were a pitched array of four-component texels.
TEXEL_BYTES = 16
IMAGE_PITCHES = (1, 1 << 16, 1 << 32)


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory that is addressed: a pointer or image argument, or an array that the source declares.

    Variants of one program share the object wherever all its fields agree.
    """

    name: str
    space: AddressSpace
    element: Scalar
    """The scalar component in which the user counts its size; uchar for a struct of mixed fields."""
    position: Position
    bytes: Value | None = None
    """The declared size (long, in terms of tuning macros); None for an argument."""
    data: builtins.bytes | None = None
    """The contents of a table that is initialised with constants and never written."""

    def __repr__(self) -> str:
        return self.name

    @property
    def key(self) -> int:
        """Stands for the buffer in a pointer that may point into several."""
        return zlib.crc32(f"{self.name} {self.position}".encode())


class Update(NamedTuple):
    """What an atomic does to its cell."""

    action: Op | Literal["exchange"]
    old: Value
    """The unknown that stands for what the cell held."""
    expected: Value | None = None
    """An exchange happens only if the cell holds this."""


@dataclass(frozen=True)
class Access:
    """One load, store or atomic of `len(values)` adjacent scalars."""

    kind: Literal["load", "store", "atomic"]
    buffer: Buffer
    offset: Value
    """In bytes from the buffer's start (long)."""
    values: tuple[Value, ...]
    """What is loaded, what is stored, or the atomic's operand."""
    position: Position
    aliases: tuple[Buffer, ...] = ()
    """Other buffers that the pointer may point into."""
    volatile: bool = False
    aligned: bool = True
    """False for vloadn and vstoren, which promise only the alignment of one scalar."""
    choice: Value | None = None
    """With aliases: the `key` of the buffer that it touches (uint), if that is known."""
    update: Update | None = None
    """Of an atomic."""

    @cached_property
    def bytes(self) -> int:
        return sum(value.type.bytes for value in self.values)

    @property
    def targets(self) -> tuple[Buffer, ...]:
        """Every buffer that it may touch."""
        return self.buffer, *self.aliases


@dataclass(frozen=True)
class Sync:
    """A point where work-items meet: a barrier, or a work-group or sub-group function."""

    name: str
    scope: Literal["group", "warp"]
    position: Position
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    """The unknowns that stand for what it returns."""
    fences: frozenset[AddressSpace] = frozenset()
    """The memory whose accesses it orders."""


@dataclass(eq=False)
class Block:
    """A basic block."""

    index: int
    position: Position
    exits: dict[Block, Value] = field(default_factory=dict)
    """Each successor with its condition (bool), of which exactly one holds."""
    sources: list[Block] = field(default_factory=list)
    """Its predecessors."""
    phis: dict[Value, dict[Block, Value]] = field(default_factory=dict)
    """For each phi, the value that it takes from each predecessor."""
    effects: list[Access | Sync] = field(default_factory=list)
    subscripts: list[tuple[Value, Value, Position]] = field(default_factory=list)
    """Each index into a row of a local array of several dimensions, with the row's length (both long)."""
    site: Hashable = None
    """Of a loop header: tells the loop from all others in the kernel, and is equal across variants."""
    unroll: Value | Literal["full"] | None = None
    """Of a loop header: the factor asked for by `#pragma unroll` or `opencl_unroll_hint`."""

    def __repr__(self) -> str:
        return f"b{self.index}"


class Aim(NamedTuple):
    """Where the host points an argument that has no memory of its own, whose `buffer` then lies unused."""

    owner: str | None
    """The argument that has the memory; None for a null pointer."""
    offset_bytes: int = 0


@dataclass(frozen=True)
class Argument:
    name: str
    kind: Literal["value", "pointer", "image", "sampler"]
    type_name: str
    """As a user would write it, typedefs resolved: `float4`, `__global const float*`, `image2d_t`."""
    position: Position
    buffer: Buffer | None = None
    """Of a pointer or an image."""
    fields: tuple[tuple[Value, int], ...] = ()
    """Of a value: each `arg` leaf with its byte offset. Leaves are named `n`, `v.s0`, `p.field`, `p.a[1]`."""
    bytes: int = 0
    """The size of a value, or of what a pointer points to."""
    restrict: bool = False
    is_passed: bool = True
    """False for what a CUDA host sets by other means: a variable of the program, `extern __shared__` memory,
    or what a pointer in a struct points to. These follow the others."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """One kernel with its helpers inlined. Every block is reachable from `entry`."""

    name: str
    position: Position
    arguments: tuple[Argument, ...]
    blocks: tuple[Block, ...]
    """In order of their index. Only a loop's edge back leads to an earlier one."""
    arrays: tuple[Buffer, ...]
    """The local, private and constant memory that the source declares and the kernel uses."""
    required_size: tuple[Value, Value, Value] | None = None
    assumptions: tuple[Assumption, ...] = ()
    named_dimensions: frozenset[int] = frozenset()
    """Those whose ids the source asks for by number."""
    sub_group_size: Value | None = None
    """As `intel_reqd_sub_group_size` asks."""
    flat_sizes: tuple[Value, Value] | None = None
    """The fewest and the most work-items of a group, as `amdgpu_flat_work_group_size` declares them."""
    language: Language = "opencl"
    """Only launch rules, the layout of local memory and the words of messages may ask."""
    precision: Precision = "default"
    """Of float division and square roots: within OpenCL's few ulps, correctly rounded, or with fast math."""
    deciding: frozenset[str] = frozenset()
    """Tuning macros that chose among its templates or branches, and so need not appear in its values."""
    assertions: tuple[tuple[Value, Position], ...] = ()
    """Tests of sizes, tuning macros and arguments, without which it aborts."""
    double_literals: tuple[tuple[Position, str], ...] | None = None
    """Of C++, whose tree does not show what a kernel reaches. Empty if it also has a double variable."""
    costly: Mapping[Value, Position] = field(default_factory=dict)
    """Where the source first asks for each division and each `call`."""

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    @cached_property
    def graph(self) -> nx.DiGraph[Block]:
        """The blocks, with a `condition` on each edge. Importing networkx takes longer than most kernels."""
        import networkx as nx

        graph: nx.DiGraph[Block] = nx.DiGraph()
        graph.add_nodes_from(self.blocks)
        for block in self.blocks:
            graph.add_edges_from((block, target, {"condition": test}) for target, test in block.exits.items())
        return graph


@dataclass(frozen=True, order=True)
class Assumption:
    """Something that the analysis could not know, and what it took instead."""

    id: str
    position: Position
    text: str

    def __str__(self) -> str:
        return f"{self.position}: {self.text} [{self.id}]"
