"""Compares the instructions that the trace counts with those that NVIDIA's and AMD's compilers emit.

    python benchmarks/instruction_counts.py TOOLS [--data FOLDER] [--half held-out] [--show NAME]

It needs clang-16 and no GPU. These lie anywhere below TOOLS, which also keeps the compilers' output: PyPI's
nvidia-cuda-nvcc-cu12 and nvidia-cuda-nvdisasm, and Debian's libclc-14 and rocm-device-libs, unpacked.

The unit is one source iteration of the busiest loop that the compiler leaves innermost, or the whole kernel
if it leaves none. Both arms of a branch count, on both sides. How many iterations the compiled loop holds is
told from the words that it loads and stores, or failing those from its floating-point instructions, so an
error in those shows in the other classes. A class is scored where either side has it as a twentieth of the
instructions. Kernels fall into two halves by their file: develop on one, and report the other.
"""

import argparse
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from compiled.compilers import CHIPS, EXACT, CompilerError, Compilers
from compiled.generator import generated
from compiled.listing import CLASSES, Code, Listing, tally
from register_labels import problems, with_arguments

from wgprune.confirm.planning.builds import make_build
from wgprune.errors import InputError
from wgprune.hardware.catalogue import load_device
from wgprune.ir.values import Value
from wgprune.passes.domains import Domain, loops_of
from wgprune.passes.facts import Loop
from wgprune.passes.uniformity import known_to_compiler
from wgprune.problem.loading import make_problem
from wgprune.problem.model import Problem
from wgprune.problem.space import count_rows, enumerate_settings
from wgprune.runtime import analysis
from wgprune.safety.space import Space, open_space
from wgprune.trace import totals
from wgprune.trace.batch import BatchTrace
from wgprune.trace.measuring.tables import CountQuery, Tables

_POINTS = 1 << 12
_POOL = 40
_SMALLEST_SHARE = 0.05
_FIELDS = {
    "fp32": ("fp32", "fp16"),
    "control": ("branch", "scalar"),
    "memory": ("global_requests", "local_requests", "constant_loads", "scratch_requests"),
}


class Comparison(NamedTuple):
    name: str
    origin: str
    line: int
    """Of the loop, or 0."""
    ours: Counter[str]
    theirs: Counter[str]
    code: Code
    copies: tuple[float, int]
    """Of the loop's body: ours and theirs."""


def cases(data: Path | None, seeds: int) -> Iterator[tuple[str, Problem]]:
    done = set()
    for problem in problems(data, images=True):
        path = str(Path(problem.program.sources[-1].name).resolve())
        if (path, problem.kernel) not in done and problem.program.language == "opencl":
            done.add((path, problem.kernel))
            yield "timed" if "measured" in path else "real" if problem.args == {} else "corpus", problem
    with TemporaryDirectory() as folder:
        for seed in range(seeds):
            path = Path(folder, f"generated_{seed}.cl")
            path.write_text(generated(seed))
            problem = make_problem(
                [path], global_size=(1024,), args={"n": 1024, "w": 2}, options=[EXACT] * (seed % 3 == 0)
            )
            source = replace(problem.program.sources[0], name=path.name)
            yield (
                "generated",
                replace(problem, local_size=(64,), program=replace(problem.program, sources=(source,))),
            )


def one_candidate(problem: Problem, name: str) -> Space:
    problem = problem if problem.args else with_arguments(problem, name)
    # Only NVIDIA's OpenCL driver puts a word before local arrays.
    device = replace(load_device(name), local_offset_bytes=0)
    settings = enumerate_settings(problem)
    pool = np.random.default_rng(0).permutation(count_rows(settings))[:_POOL]
    for row in pool if settings and problem.local_size else ():
        space, refusals = open_space(problem, device, {k: v[[row]] for k, v in settings.items()})
        if not refusals.refused.all():
            break
    else:
        space, refusals = open_space(problem, device)
    if refusals.refused.all():
        raise InputError(str(refusals.reasons[0]))
    return space.take(np.random.default_rng(0).permutation(np.flatnonzero(~refusals.refused))[:1])


def _static(domain: Domain) -> Domain:
    return tuple(step for step in domain if not isinstance(step, Value) or known_to_compiler(step))


def our_counts(space: Space, batch: BatchTrace, hot: Loop | None) -> tuple[Counter[str], float]:
    """With the words that they move. The trace's own sums, for a warp that passes every test at run time."""
    traced = batch.counts
    domains = [query.domain for query in batch._questions if isinstance(query, CountQuery)]
    queries = [CountQuery(_static(domain)) for domain in domains]
    tables = Tables(space.launches, space.device, [(batch.rows, queries)], _POINTS, 1.0)

    def passes(domain: Domain) -> float:
        return float(tables.ask(CountQuery(_static(domain)), batch.rows).longest[0])

    def counts(domain: Domain):
        runs = passes(domain)
        if hot:
            inside = any(loop.counter is hot.repeat.counter for loop in loops_of(domain))
            runs = inside * runs / max(passes(hot.domain), 1e-9)
        return traced(domain)._replace(**dict.fromkeys(("warps", "items", "longest"), np.array([runs])))

    if hot and not (unrolled := batch.unrolling.loops[hot.repeat.counter]).full[0]:
        # What is hoisted out of the loop is no part of it.
        batch.unrolling.loops[hot.repeat.counter] = unrolled._replace(trips=np.array([1e9]))
    batch.counts = counts
    total = defaultdict(float)
    with np.errstate(all="ignore"):
        for add in ("source_counts", "instructions", "private_arrays", "requests"):
            getattr(totals, f"add_{add}")(batch, total)
    # The trace's own sum has a request for each address that a warp reads.
    total["constant_loads"] = sum(site.requests for site in batch.sites.values() if site.route == "constant")
    words = total["scratch_requests"] + sum(
        site.requests * (1 if site.route == "image" else np.ceil(site.emission.bytes / 4))
        for site in batch.sites.values()
        if site.route != "operand"
    )
    by_class = {c: float(np.sum(sum(total[field] for field in _FIELDS.get(c, (c,))))) for c in CLASSES}
    return Counter(by_class), float(np.sum(words))


def _compiled_loops(listing: Listing, loops: tuple[Loop, ...]) -> dict[int, Code]:
    """By their line in the source. Of an unrolled loop and its remainder, the former."""
    lines, found = {loop.position.line for loop in loops}, {}
    for last, code in sorted(listing.loops(), key=lambda loop: len(loop[1])):
        if line := last if last in lines else min(lines.intersection(i.line for i in code), default=0):
            found[line] = code
    return found


@analysis()
def compare(origin: str, problem: Problem, chip: str, compilers: Compilers) -> Comparison:
    space = one_candidate(problem, CHIPS[chip])
    batch = next(space.trace(_POINTS))
    kernel, loops = batch.facts.kernel, batch.facts.loops
    setting = {name: column[0].item() for name, column in space.launches.candidates.settings.items()}
    build = make_build(problem.program, kernel.name, setting, "")
    listing = Listing(compilers.assembly(build, chip))
    compiled = _compiled_loops(listing, loops)
    runs = {loop: batch.counts(loop.domain).warps[0] for loop in loops if loop.position.line in compiled}
    hot = max(runs, key=lambda loop: runs[loop] * len(compiled[loop.position.line]), default=None)
    rolled = [loop for loop in loops if not all(map(known_to_compiler, loop.repeat.limits))]
    if hot is None and (rolled or (loops and any(listing.loops()))):
        raise InputError("no compiled loop has the line of one in the source")
    code = compiled[hot.position.line] if hot else listing.whole()
    (ours, words), theirs = our_counts(space, batch, hot), tally(code)
    if not ours.total():
        raise InputError("the loop does not run with these arguments")
    copies = 1
    if hot:
        # AMD loads an image's descriptor with scalar loads.
        images = any(each.operation.startswith("image") for each in code)
        moved = sum(each.words for each in code if each.kind == "memory" or not images)
        compiled_mark, our_mark = (moved, words) if words > 0.01 and moved else (theirs["fp32"], ours["fp32"])
        if not compiled_mark or our_mark < 0.01:
            raise InputError("nothing tells how often the loop is unrolled")
        ratio = max(compiled_mark / our_mark, 1)
        # A count that is known only at run time is split by a power of two.
        copies = 2 ** round(np.log2(ratio)) if hot in rolled and not hot.repeat.unroll else round(ratio)
    name = f"{Path(problem.program.sources[-1].name).stem}:{kernel.name}"
    theirs = Counter({kind: count / copies for kind, count in theirs.items()})
    factor = batch.unrolling.loops[hot.repeat.counter].factor[0] if hot else 1
    return Comparison(name, origin, hot.position.line if hot else 0, ours, theirs, code, (factor, copies))


def _errors(rows: list[Comparison], kind: str) -> list[float]:
    if kind == "all":
        return [row.ours.total() / row.theirs.total() - 1 for row in rows]
    return [
        row.ours[kind] / max(row.theirs[kind], 1e-9) - 1
        for row in rows
        if max(row.ours[kind], row.theirs[kind]) >= _SMALLEST_SHARE * row.theirs.total()
    ]


def report(chip: str, rows: list[Comparison]) -> None:
    print(f"\n{chip:12} kernels  median error  median bias  90th percentile")
    parts = {kind: _errors(rows, kind) for kind in ("all", *CLASSES)}
    parts["loops"] = _errors([row for row in rows if row.line], "all")
    parts["no loop"] = _errors([row for row in rows if not row.line], "all")
    for origin in dict.fromkeys(row.origin for row in rows):
        parts[origin] = _errors([row for row in rows if row.origin == origin], "all")
    for label, errors in parts.items():
        if errors:
            middle, high = np.percentile(np.minimum(np.abs(errors), 9.99), (50, 90))
            print(f"{label:12} {len(errors):7} {middle:13.0%} {np.median(errors):+12.0%} {high:16.0%}")


def describe(row: Comparison) -> str:
    classes = " ".join(
        f"{kind} {row.ours[kind]:.1f}/{row.theirs[kind]:.1f}"
        for kind in CLASSES
        if row.ours[kind] > 0.05 or row.theirs[kind]
    )
    error = row.ours.total() / row.theirs.total() - 1
    return f"{error:+5.0%} {row.name}@{row.line} x{row.copies[0]:.0f}/{row.copies[1]} {classes}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tools", type=Path)
    parser.add_argument("--data", type=Path, help="with third-party kernels in measured/ and realworld/")
    parser.add_argument("--half", choices=("development", "held-out"), default="development")
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=list(CHIPS))
    parser.add_argument("--seeds", type=int, default=120, help="generated kernels, in both halves")
    parser.add_argument("--verbose", action="store_true", help="each kernel's counts: ours/theirs")
    parser.add_argument(
        "--show", nargs="+", metavar="FILE:KERNEL", help="only these, with their compiled code"
    )
    options = parser.parse_args()
    compilers, rows, skipped = Compilers(options.tools), defaultdict(list), Counter()
    for origin, problem in cases(options.data, options.seeds):
        stem = Path(problem.program.sources[-1].name).stem
        if zlib.crc32(stem.encode()) >> 8 & 1 != (options.half == "held-out"):
            continue
        if options.show and not {stem, f"{stem}:{problem.kernel}"}.intersection(options.show):
            continue
        for chip in options.chips:
            try:
                rows[chip].append(row := compare(origin, problem, chip, compilers))
            except (InputError, CompilerError) as error:
                skipped[chip] += 1
                if options.verbose:
                    print(f"{chip} skipped {stem}:{problem.kernel}: {str(error)[:200]!r}", file=sys.stderr)
                continue
            if options.verbose or options.show:
                print(chip, describe(row), flush=True)
            if options.show:
                print(*(each.text for each in row.code if each.kind), sep="\n")
    for chip in rows:
        report(chip, rows[chip])
        print(f"{skipped[chip]} kernels could not be compiled or matched")


if __name__ == "__main__":
    main()
