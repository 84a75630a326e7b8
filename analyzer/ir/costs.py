"""The instructions that each operation takes, in NVIDIA's instruction set (`sass`) and in AMD's (`gcn`).

Arithmetic is in models/instructions.csv, which benchmarks/instruction_costs.py writes from the compilers'
output. What shows only in a whole kernel is below, as read from their listings. A fraction stands for an
instruction that is there in some kernels and not in others.
"""

import csv
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

INSTRUCTION_SETS = ("sass", "gcn")

Cost = Mapping[str, float]
"""By unit: fp32, fp64, fp16, int (with tests, selections and moves), special, conversion, branch, scalar.

`divergence` stands for the branches inside a function, two thirds of which only part and rejoin the lanes.
"""

_STRUCTURE: dict[str, tuple[Cost, Cost]] = {
    "nothing": ({}, {}),
    # A kernel's start and end.
    "kernel": ({"int": 2.5, "branch": 1}, {"scalar": 2}),
    "argument": ({"int": 0.1}, {"scalar": 0.5}),
    "image argument": ({}, {"scalar": 2}),
    "global id": ({"int": 3}, {"int": 1.5, "scalar": 4}),
    "id": ({"int": 1}, {}),
    "size": ({}, {"scalar": 1.5}),
    # Integer sums and addresses.
    "term": ({"int": 1}, {"int": 1}),
    "wide term": ({"int": 1.5}, {"int": 2}),
    "factor": ({"int": 1}, {"int": 1}),
    "fused factor": ({}, {"int": 1}),
    "index": ({}, {"int": 2}),
    "unsigned index": ({}, {"int": 1}),
    "pointer": ({"int": 1.25}, {"int": 2.7}),
    "wide pointer": ({"int": 2}, {"int": 2.7}),
    "pointer step": ({"int": 2}, {"int": 2}),
    "pointer stride": ({"int": 1}, {"int": 2.7}),
    "wide pointer stride": ({"int": 2}, {"int": 2.5}),
    "index stride": ({}, {"int": 3}),
    "index step": ({}, {"int": 3.7}),
    "far pointer": ({}, {"int": 2}),
    "local index": ({"int": 0.7}, {"int": 0.7}),
    "texel": ({}, {"int": 1}),
    # Compilers test whether a 64-bit division's operands fit 32 bits, as sizes and indices do.
    "narrowed div": (
        {"int": 19, "special": 1, "conversion": 2, "branch": 3},
        {"int": 18, "fp32": 3, "special": 1, "scalar": 6},
    ),
    # NVIDIA's compiler turns this into a division of floats only where that one is exact.
    "div floats as double": (
        {"fp32": 1, "fp64": 10, "int": 4, "special": 1, "divergence": 3},
        {"fp32": 10, "special": 1},
    ),
    # Tests and selections.
    "test": ({"int": 1}, {"int": 1}),
    "test long": ({"int": 2}, {"int": 1}),
    "test float": ({"int": 1}, {"int": 1}),
    "test double": ({"fp64": 1}, {"fp64": 1}),
    "join": ({"int": 1}, {"scalar": 1}),
    "short circuit": ({"int": 1}, {"scalar": 8}),
    "fused join": ({}, {"scalar": 1}),
    "fused logic": ({}, {"int": 1}),
    "select": ({"int": 1}, {"int": 1}),
    "predicated select": ({"int": 0.3}, {"int": 1}),
    "move": ({"int": 0.5}, {"int": 0.5}),
    # Control. NVIDIA predicates a short arm; AMD masks lanes with scalar instructions.
    "branch": ({"branch": 1}, {"branch": 1}),
    "short branch": ({}, {"branch": 1}),
    "divergent branch": ({"branch": 3}, {"branch": 1.5, "scalar": 2}),
    "short divergent branch": ({}, {"branch": 1.5, "scalar": 2}),
    "else": ({"branch": 1}, {"branch": 1, "scalar": 2}),
    "short else": ({}, {"branch": 1, "scalar": 2}),
    "return": ({"branch": 1}, {"branch": 1, "scalar": 1}),
    "divergent exit": ({"branch": 1}, {"branch": 1, "scalar": 2}),
    "round": ({"int": 2, "branch": 1}, {"int": 2, "branch": 1}),
    "divergent round": ({"int": 2, "branch": 1}, {"int": 2, "branch": 1, "scalar": 2}),
    "wide round": ({"int": 2}, {"int": 1}),
    "loop": ({"int": 2, "branch": 1}, {"int": 2, "branch": 1}),
    "remainder loop": ({"int": 5, "branch": 2}, {"int": 4, "branch": 2}),
    "half": ({"fp16": 1}, {"fp16": 1}),
}


@cache
def costs(instruction_set: str) -> Mapping[str, Cost]:
    table = {name: pair[INSTRUCTION_SETS.index(instruction_set)] for name, pair in _STRUCTURE.items()}
    header, *rows = csv.reader(files("wgprune.models").joinpath("instructions.csv").read_text().splitlines())
    units = {i: name.split()[1] for i, name in enumerate(header) if name.startswith(instruction_set)}
    units = {i: "divergence" if unit == "branch" else unit for i, unit in units.items()}
    table |= {row[0]: {unit: float(row[i]) for i, unit in units.items() if row[i]} for row in rows}
    for name in [name for name in table if "by fixed" in name]:
        # What a division needs of its divisor alone.
        whole, rest = table[name.replace(" by fixed", "")], table[name]
        table[name.replace("by fixed", "prepared")] = {
            unit: count - rest.get(unit, 0) for unit, count in whole.items() if count > rest.get(unit, 0)
        }
    return table


@cache
def length(operation: str) -> float:
    """In instructions, where no device is known."""
    return sum(costs("sass")[operation].values())
