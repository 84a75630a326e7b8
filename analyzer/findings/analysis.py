"""The result of `analyze`: all that is known of each kernel without a launch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError, Position
from ..hardware.device import Device
from ..ir.kernel import Assumption
from ..passes.facts import Facts
from ..passes.reader import read_program
from ..problem.model import Problem, Setting
from ..problem.space import count_rows, enumerate_settings
from ..safety.proof import ignores_group_size
from ..search.remarks import assumptions_of
from ..trace.evaluation.data import Data
from ..trace.evaluation.effort import Shortfalls
from . import description
from .accepted import accepted_among, write_accepted
from .constraints import Constraint, Padding, padding_of, sizes_of
from .finding import Finding, one_for_each_place
from .reading import Reading
from .static import findings_at_sizes, findings_in_source, races
from .suppression import unsuppressed
from .vetted import vetted

Pass = Callable[[Facts], Iterable[Finding]]


@dataclass(frozen=True, eq=False)
class KernelAnalysis:
    name: str
    position: Position
    arguments: Mapping[str, str]
    """The type of each."""
    dimensions: int
    variants: int
    """How many different programs the tuning macros make. Findings are of all; the rest is of one."""
    setting: Mapping[str, Setting]
    """Chooses that one: the baseline, or else the first."""
    loops: tuple[description.LoopSummary, ...]
    accesses: tuple[description.AccessSummary, ...]
    local_memory: tuple[description.ArraySummary, ...]
    barriers: tuple[description.BarrierSummary, ...]
    sizes: str
    """The work-group sizes that the constraints leave, or `any`."""
    size_independent: bool
    """Whether the result is proved not to depend on the work-group size."""
    size_dependence: str
    """Two sizes without a fault whose results differ, and where; or empty."""
    constraints: tuple[Constraint, ...]
    padding: tuple[Padding, ...]
    assumptions: tuple[Assumption, ...]
    findings: tuple[Finding, ...]
    facts: Facts = field(repr=False)
    """With the IR and its graph."""


@dataclass(frozen=True, eq=False)
class Analysis:
    kernels: tuple[KernelAnalysis, ...]
    whole_files: tuple[str, ...] = ()
    """The sources of which every kernel was read."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those in a helper that several kernels call are listed once."""
        return one_for_each_place(finding for kernel in self.kernels for finding in kernel.findings)

    def without_accepted(self, path: Path | str) -> "Analysis":
        """With only the findings that this file of accepted ones does not list."""
        old = {(finding.position, finding.id) for finding in accepted_among(self.findings, Path(path))}
        new = (tuple(f for f in kernel.findings if (f.position, f.id) not in old) for kernel in self.kernels)
        return replace(
            self, kernels=tuple(replace(k, findings=f) for k, f in zip(self.kernels, new, strict=True))
        )

    def accept(self, path: Path | str) -> None:
        """Writes its findings to a file of accepted ones. The entries of other sources stay."""
        write_accepted(self.findings, Path(path), self.whole_files)


def read_kernels(problem: Problem, device: Device) -> dict[str, list[Reading]]:
    """Each kernel, or the problem's own, in every variant that compiles. The baseline's variant is first."""
    settings = enumerate_settings(problem)
    if not (count := count_rows(settings)):
        raise InputError("restrictions: no setting of the parameters satisfies them all")
    distance = np.zeros(count)
    for name, value in (problem.baseline or {}).items():
        distance += name in settings and settings[name].astype(str) != str(value)
    found = read_program(
        problem.program,
        settings,
        device.macros_in(problem.program.language),
        lambda names: [n for n in names if problem.kernel in (None, n)],
    )
    readings: dict[str, list[Reading]] = {}
    for variant, kernels, _ in sorted(found, key=lambda each: distance[each.variant.rows].min()):
        row = variant.rows[distance[variant.rows].argmin()]
        setting = {name: column[row].item() for name, column in settings.items()}
        for facts in kernels:
            readings.setdefault(facts.kernel.name, []).append(Reading(facts, variant, setting, device))
    return readings


def analyse_kernels(problem: Problem, device: Device, passes: Sequence[Pass]) -> Iterator[KernelAnalysis]:
    for readings in read_kernels(problem, device).values():
        first, facts = readings[0], readings[0].facts
        sizes = sizes_of(first)
        trial = None if ignores_group_size(facts) else vetted(problem, first)
        findings = [*findings_at_sizes(first, sizes), *races(sizes, trial)]
        for reading in readings:
            findings += findings_in_source(reading)
            findings += (finding for find in passes for finding in find(reading.facts))
        files = {name: text for reading in readings for name, text in reading.variant.files.items()}
        yield KernelAnalysis(
            name=facts.kernel.name,
            position=facts.kernel.position,
            arguments={argument.name: argument.type_name for argument in facts.kernel.arguments},
            dimensions=first.dimensions,
            variants=len(readings),
            setting=first.setting,
            loops=tuple(description.loops_in(facts)),
            accesses=tuple(description.accesses_in(facts)),
            local_memory=tuple(description.local_arrays_in(facts)),
            barriers=tuple(description.barriers_in(facts)),
            sizes=sizes.rule,
            size_independent=ignores_group_size(facts),
            size_dependence=str(trial.common_reason) if trial and trial.disagreement else "",
            constraints=sizes.constraints,
            padding=tuple(padding_of(first)),
            assumptions=tuple(
                sorted(set(assumptions_of(facts, Data({}), Shortfalls())), key=lambda a: (a.position, a.id))
            ),
            findings=one_for_each_place(unsuppressed(findings, files)),
            facts=facts,
        )
