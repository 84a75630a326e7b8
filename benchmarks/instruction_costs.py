"""Writes models/instructions.csv: what NVIDIA's and AMD's compilers emit for each operation.

    python benchmarks/instruction_costs.py TOOLS

TOOLS is as for instruction_counts.py. An operation stands in a rolled loop, and costs what it adds to that
loop. Paths that ordinary operands do not take are left out, and all others count once.
"""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from compiled.compilers import EXACT, RELAXED, CompilerError, Compilers
from compiled.listing import Listing

from wgprune.confirm.driver.launch import Build
from wgprune.ir.built_ins import CALLS
from wgprune.lowering.formulas import ON_FLOATS, ON_INTEGERS

TABLE = Path(__file__).parents[1] / "models" / "instructions.csv"
CHIPS = {"sass": "sm_80", "gcn": "gfx906"}
UNITS = ("fp32", "fp64", "int", "special", "conversion", "branch")
_INTEGERS, _FLOATS = ("int", "uint", "long", "ulong"), ("float", "double")
_SPELLINGS = {
    **{name: f"{name}(a, n)" for name in ("ldexp", "pown", "rootn")},
    "ctz": "popcount(~a & (a - 1))",
    "nan": "NAN",
    "lgamma": "tgamma(a)",  # libdevice calls a function on each of its paths
    "ilogb": "ilogb(a)",
    "frexp": "frexp(a, &n)",
    # OpenCL lacks these of CUDA, which have the form of a like function.
    **dict.fromkeys(("erfinv", "erfcinv", "normcdfinv"), "erfc(a)"),
    **dict.fromkeys(("j0", "j1", "y0", "y1", "cyl_bessel_i0", "cyl_bessel_i1"), "tgamma(a)"),
}
_KERNEL = """
kernel void k(volatile global {T}* p, volatile global {R}* q, int count) {{
    p += get_global_id(0), q += get_global_id(0);
    {T} fixed = p[2];
    int n = p[3];
    _Pragma("unroll 1") for (int j = 0; j < count; j++) {{
        {T} a = p[0] {mix} fixed, b = p[1] {mix} fixed;
        p[0] = a, p[1] = b;
        {store}
    }}
}}"""


class Probe(NamedTuple):
    operation: str
    type_: str
    expression: str
    options: tuple[str, ...] = ()
    result: str = ""


def probes() -> Iterator[Probe]:
    """`a` and `b` change in the loop, and `fixed` does not."""
    divisions = {"div": "a / b", "div by fixed": "a / fixed", "div by constant": "a / 10"}
    for type_ in (*_INTEGERS, *_FLOATS):
        forms = {"add": "a + b", "mul": "a * b", "min": "min(a, b)", **divisions}
        if type_ in _FLOATS:
            forms |= {"reciprocal": "1 / a"}
        else:
            forms |= {"div by power": "a / 16", "shift": "a >> b", "logic": "a & b"}
            forms |= {k.replace("div", "rem"): v.replace("/", "%") for k, v in forms.items() if "div" in k}
        if "long" in type_:
            forms = {k: v for k, v in forms.items() if k not in ("div", "rem") and "fixed" not in k}
        for name in sorted(CALLS):
            on_integers = name in ON_INTEGERS
            if type_ in (("int", "long") if on_integers else ("float",) if "native" in name else _FLOATS):
                operands = ["a", "b", "fixed"][: (ON_INTEGERS if on_integers else ON_FLOATS)[name][0]]
                forms[name] = _SPELLINGS.get(name, f"{name}({', '.join(operands)})")
        yield from (Probe(f"{name} {type_}", type_, text) for name, text in forms.items())
    for mode, option in (("exact", EXACT), ("relaxed", RELAXED)):
        for name, text in {**divisions, "reciprocal": "1 / a", "sqrt": "sqrt(a)"}.items():
            yield Probe(f"{name} float {mode}", "float", text, (option,))
    for source in ("int", "long", *_FLOATS):
        for to in ("int", "long", *_FLOATS):
            if source != to and (source in _FLOATS or to in _FLOATS):
                yield Probe(f"{source} to {to}", source, "a", result=to)


def _in_loop(probe: Probe, store: str, chip: str, compilers: Compilers) -> Counter[str]:
    mix = "+" if probe.type_ in _FLOATS else "^"
    source = _KERNEL.format(T=probe.type_, R=probe.result or probe.type_, mix=mix, store=store)
    assembly = compilers.assembly(Build(source, probe.options, "k", ()), chip)
    code = max((code for _, code in Listing(assembly).loops(innermost=False)), key=len)
    for callee in [found[1] for each in code if (found := re.search(r"CALL.*\((\$.*)\)", each.text))]:
        code += Listing(assembly.partition(f"\n{callee}:")[2].replace("RET", "EXIT")).whole()
    return Counter(
        "conversion"
        if re.match("F2I|I2F|FRND", each.operation) and each.kind == "special"
        else "branch"
        if each.kind == "control"
        else each.kind
        for each in code
    )


def main() -> None:
    compilers, rows = Compilers(Path(sys.argv[1])), []
    for probe in probes():
        rows.append([probe.operation])
        for chip in CHIPS.values():
            try:
                added = _in_loop(probe, f"*q = {probe.expression};", chip, compilers)
            except CompilerError as error:
                raise SystemExit(f"{probe.operation} on {chip}: {error}") from None
            added -= _in_loop(probe, "*q = fixed;", chip, compilers)
            rows[-1] += [added[unit] or "" for unit in UNITS]
    with TABLE.open("w", newline="") as file:
        header = ["operation", *(f"{name} {unit}" for name in CHIPS for unit in UNITS)]
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    main()
