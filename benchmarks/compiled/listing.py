"""SASS and AMD's assembly as blocks of classified instructions, and their innermost loops."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

CLASSES = ("fp32", "fp64", "int", "special", "control", "memory")
"""`int` has moves, tests and selections; `control` has branches and all work of a scalar unit."""
_CLASSES = {
    "": r"NOP|YIELD|DEPBAR|s_waitcnt|s_nop|s_clause|s_inst_prefetch|s_code_end|buffer_\w*inv",
    "memory": r"LD[GSLC]?\b|ST[GSL]?\b|ATOM|RED\b|TEX|TLD|SUST|SHFL|(global|flat|buffer|scratch|image|ds)_",
    "control": r"BRA|BRX|BSSY|BSYNC|BREAK|BAR|EXIT|CALL|RET|WARPSYNC|s_",
    "fp64": r"D(ADD|MUL|FMA|SETP)|(F2F|F2I|I2F|FRND)\S*F64|v_(?!rcp|rsq|sqrt)\w+_f64",
    "special": r"MUFU|F2I|I2F\b|FRND|POPC|FLO\b|BREV|v_(rcp|rsq|sqrt|exp|log|sin|cos)_",
    "fp32": r"F(ADD|MUL|FMA)|v_(?!cmp|min|max|med3)\w+_f32",
    "int": "",
}
_SLOW = re.compile(r"CALL\S* `\(\$|I2F.F64.S64|v_ffbh_u32.*v_alignbit_b32|0xfe5163ab|0x5f7ffffc|v_trig_preop")
"""Marks the paths of division and trigonometry that ordinary operands do not take."""
_TARGET = re.compile(r"(?:BRA|CALL|s_c?branch\w*)\b.*?(\.L\w+)")
_LINE = re.compile(r'\s*(?:\.loc\s+\d+ |//## File ".*?", line )(\d+)')
_WIDTH = re.compile(r"\.(64|128)\b|_b(64|96|128)|dwordx(\d+)")


class Instruction(NamedTuple):
    text: str
    line: int

    @property
    def operation(self) -> str:
        return re.sub(r"^@\S+ ", "", self.text).split()[0]

    @property
    def kind(self) -> str:
        return next(kind for kind, pattern in _CLASSES.items() if re.match(pattern, self.operation))

    @property
    def words(self) -> int:
        """That it moves to or from memory; a texel counts as one."""
        if self.kind != "memory" and not self.operation.startswith("s_load"):
            return 0
        if re.match("TEX|TLD|SUST|image", self.operation):
            return 1
        width = _WIDTH.search(self.operation)
        words = 1 if not width else int(width[3]) if width[3] else int(width[1] or width[2]) // 32
        return words * (2 if re.match("ds_(read|write)2", self.operation) else 1)


Code = list[Instruction]


def tally(code: Code) -> Counter[str]:
    return Counter(each.kind for each in code if each.kind)


class Listing:
    def __init__(self, assembly: str) -> None:
        self._blocks, self._graph = _blocks(assembly)
        self._drop_slow_paths()

    def whole(self) -> Code:
        return [each for block in sorted(self._graph) for each in self._blocks[block]]

    def _back_edges(self) -> Iterator[list[int]]:
        """Each as the blocks that every round passes, from the latch back to the header."""
        dominator = nx.immediate_dominators(self._graph, 0)
        for latch, header in self._graph.subgraph(dominator).edges:
            chain = [latch]
            while chain[-1] not in (header, 0):
                chain.append(dominator[chain[-1]])
            if chain[-1] == header:
                yield chain

    def loops(self, innermost: bool = True) -> Iterator[tuple[int, Code]]:
        """Each with the source line of its jump back."""
        graph = self._graph
        loops: dict[int, tuple[int, set[int]]] = {}
        for chain in self._back_edges():
            latch, header = chain[0], chain[-1]
            body = nx.ancestors(nx.restricted_view(graph, [], graph.in_edges(header)), latch)
            loops[header] = latch, body | {header, latch} | loops.get(header, (0, set()))[1]
        for header, (latch, body) in loops.items():
            if not innermost or body.isdisjoint(loops.keys() - {header}):
                code = [each for block in sorted(body) for each in self._blocks[block]]
                yield (self._blocks[latch] or code)[-1].line, code

    def _drop_slow_paths(self) -> None:
        dominator, unavoidable = nx.immediate_dominators(self._graph, 0), {0}
        for block, *_ in self._back_edges():
            while block not in unavoidable:
                unavoidable.add(block)
                block = dominator[block]
        for block in [
            block for block in self._graph if _SLOW.search(" ".join(i.text for i in self._blocks[block]))
        ]:
            rest = nx.restricted_view(self._graph, [block], [])
            if block not in unavoidable and nx.has_path(rest, 0, -1):
                self._graph = nx.DiGraph(rest)
        used = nx.descendants(self._graph, 0) & nx.ancestors(self._graph, -1)
        self._graph = nx.DiGraph(self._graph.subgraph(used | {0}))


def _blocks(assembly: str) -> tuple[list[Code], nx.DiGraph]:
    """Node -1 of the graph is the kernel's end."""
    blocks: list[Code] = [[]]
    labels, line = {}, 0
    for row in assembly.splitlines():
        text = " ".join(re.sub(r"/\*.*?\*/|;.*|//.*|\.reuse", "", row).split())
        if found := _LINE.match(row):
            line = int(found[1]) or line
        elif re.fullmatch(r"(\.L_x|\.LBB)\w+:", text):
            labels[text[:-1]] = len(blocks)
            blocks.append([])
        elif text and text[0] not in ".$" and not text.endswith(":"):
            blocks[-1].append(Instruction(text, line))
            if _TARGET.search(text) or re.search("EXIT|RET|s_endpgm", text):
                blocks.append([])
    graph = nx.DiGraph()
    for number, block in enumerate(blocks):
        last = block[-1].text if block else ""
        if target := _TARGET.search(last):
            graph.add_edge(number, labels[target[1]])
        if re.search("EXIT|s_endpgm", last):
            graph.add_edge(number, -1)
        if not re.match(r"BRA `|EXIT|RET|s_branch|s_endpgm", last) and number + 1 < len(blocks):
            graph.add_edge(number, number + 1)
    return blocks, graph
