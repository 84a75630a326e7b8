"""Makes each mechanical change in turn, and keeps those that are shown to leave the result alone."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from ...errors import InputError, NoCandidateError, Position
from ...estimate.timing import estimate
from ...files import SavedText, read_saved
from ...frontend.source import Source
from ...frontend.variants import parse_variants
from ...ir.printing import listing
from ...problem.model import LOCAL_NAMES, Problem
from ...problem.space import as_column
from ...safety.comparison import Tolerance
from ...safety.space import Space, open_space
from ...search.ranking import Candidate
from ...words import worded
from ..analysis import read_kernels
from ..constraints import unguarded_site
from ..doubles import accidental_doubles
from ..explained import Explained
from ..faults.sums import Sum, sums_in
from ..finding import NO_LOSS, Finding, listed
from ..layouts import Conflict, conflicts_in
from ..reading import Reading
from ..suppression import unsuppressed
from .checking import Check
from .constants import float_constants
from .guards import bound_of, early_return
from .padding import paddings
from .patch import Patch, unified
from .sums import overlap_of, private_sums
from .text import Declined, Edit, Text

_MOST_CANDIDATES = 4
_POINTS = 1 << 17
_PADDED_SHAPES = {1: (96,), 2: (24, 5), 3: (12, 5, 3)}
_ROUNDING = (
    "float arithmetic rounds otherwise than double, so results change; they were compared within a tolerance"
)


class Version:
    """The problem with some sources, at one candidate."""

    def __init__(self, explained: Explained, problem: Problem, candidate: Candidate) -> None:
        self.problem, self._device, self._candidate = problem, explained.ranking.device, candidate
        self.space = self.space_at(candidate)
        self.facts = self.space.batches[0].facts

    def space_at(self, candidate: Candidate, shape: Sequence[int] | None = None) -> Space:
        """With a `shape`, the launch is padded to it."""
        problem, rows = self.problem, dict(candidate.settings)
        sides = tuple(shape or candidate.local_size[: len(problem.global_size)])
        if shape:
            problem = replace(problem, local_size=sides, pad=True, restrictions=())
        elif problem.local_size is None:
            rows |= dict(zip(LOCAL_NAMES, sides, strict=False))
        columns = {name: as_column([value]) for name, value in rows.items()}
        try:
            space, refusals = open_space(problem, self._device, columns or None)
        except (InputError, NoCandidateError) as error:
            raise Declined(f"the changed kernel cannot be read ({str(error).splitlines()[0]})") from None
        if refusals.refused[0]:
            raise Declined(f"the changed kernel cannot launch ({refusals.reasons[0]})")
        return space

    def reading_of(self, space: Space) -> Reading:
        program, settings = self.problem.program, space.launches.candidates.settings
        variant = parse_variants(program, settings, self._device.macros_in(program.language))[0]
        setting = {name: column[0].item() for name, column in settings.items()}
        return Reading(space.batches[0].facts, variant, setting, self._device)

    @cached_property
    def reading(self) -> Reading:
        return self.reading_of(self.space)

    @cached_property
    def time_ms(self) -> float:
        return float(estimate(self.space.workload(_POINTS), self._device).time_ms[0])

    def text_at(self, position: Position) -> Text:
        source = next((each for each in self.problem.program.sources if each.name == position.file), None)
        if source is None:
            raise Declined("it is in a header, which other programs may include")
        return Text(source)

    def with_text(self, name: str, text: str) -> Problem:
        program = self.problem.program
        sources = tuple(Source(name, text) if each.name == name else each for each in program.sources)
        return replace(self.problem, program=replace(program, sources=sources))


class Mender:
    def __init__(self, explained: Explained) -> None:
        ranking, self._explained = explained.ranking, explained
        program, self._at = ranking.problem.program, explained.at.candidate
        self._saved = {
            s.name: read_saved(s.name) if os.path.isfile(s.name) else SavedText(s.text)
            for s in program.sources
        }
        sources = tuple(Source(source.name, self._saved[source.name].text) for source in program.sources)
        problem = replace(ranking.problem, program=replace(program, sources=sources))
        self._original = self._now = Version(explained, problem, self._at)
        self._checks: dict[tuple[int, bool], Check] = {}
        self._changes: list[str] = []
        self._declined: list[str] = []

    def patch(self) -> Patch:
        # The exact changes come first, so that no tolerance hides what they do.
        self._pad_arrays()
        self._promote_sums()
        self._guard()
        self._make_floats()
        language = self._original.problem.program.language
        changes, declined = (
            tuple(worded(e, language) for e in each) for each in (self._changes, self._declined)
        )
        if not changes:
            return Patch(b"", (), declined, None)
        gain = self._original.time_ms / self._now.time_ms
        label = self._explained.at.label
        last = (
            f"Executed beside the original, on a sample of the launch. Predicted gain at {label}: {gain:.2f}x"
        )
        lines = [os.fsencode(f"# {' '.join(line.split())}\n") for line in (*changes, last)]
        for source in self._now.problem.program.sources:
            saved = self._saved[source.name]
            lines += unified(source.name, saved.bytes_of(saved.text), saved.bytes_of(source.text))
        return Patch(b"".join(lines), changes, declined, gain)

    def _wanted(self, id_: str) -> list[Finding]:
        return [finding for finding in self._explained.findings if finding.id == id_]

    def _try(self, findings: Sequence[Finding], change: Callable[[], str]) -> None:
        """`change` says what it did."""
        places = listed(dict.fromkeys(f"{f.position.file}:{f.position.line}" for f in findings))
        try:
            self._changes.append(f"{places} [{findings[0].id}]: {change()}")
        except Declined as why:
            self._declined.append(f"{places} [{findings[0].id}]: no patch, since {why}")

    def _adopt(
        self,
        text: Text,
        ways: Iterable[list[Edit]],
        is_mended: Callable[[Version], bool],
        rounds: bool = False,
        may_cost: bool = False,
    ) -> None:
        """The first of these ways that mends the fault and passes the checks."""
        if self._saved[text.source.name].encoding != "utf-8":
            raise Declined("a patch cannot hold UTF-16; save the file as UTF-8")
        objections = []
        for edits in ways:
            try:
                new = Version(
                    self._explained, self._now.with_text(text.source.name, text.edited(edits)), self._at
                )
                if not is_mended(new):
                    raise Declined("the plain change does not mend it")
                if not may_cost and (gain := self._now.time_ms / new.time_ms) < NO_LOSS:
                    raise Declined(f"the change is predicted to be slower ({gain:.2f}x)")
                self._check_neighbours(text, edits, new)
                self._check_results(new, rounds)
            except Declined as objection:
                objections.append(objection)
            else:
                self._now = new
                return
        raise next(iter(objections), Declined("the source has no plain place for it"))

    @cached_property
    def _candidates(self) -> list[Candidate]:
        """The one explained, and survivors: first those with other settings."""
        ranking, seen = self._explained.ranking, [self._at.settings]
        survivors = [c for c in ranking.take(ranking.kept.astype(bool)) if c != self._at]
        varied = []
        for candidate in survivors:
            varied += [candidate] * (candidate.settings not in seen)
            seen.append(candidate.settings)
        return [self._at, *(varied or survivors[:1])][:_MOST_CANDIDATES]

    def _check_of(self, number: int, rounds: bool) -> Check:
        if (number, rounds) not in self._checks:
            problem, space = self._original.problem, self._original.space_at(self._candidates[number])
            # A setting that has no such finding wants its doubles.
            is_loose = rounds and any(accidental_doubles(self._original.reading_of(space)))
            tolerance = Tolerance(problem.rtol or 0.0, problem.atol or 0.0, problem.rtol != 0)
            self._checks[number, rounds] = Check(space, is_loose, tolerance)
        return self._checks[number, rounds]

    def _check_results(self, new: Version, rounds: bool) -> None:
        if obstacle := self._check_of(0, rounds).obstacle:
            raise Declined(f"the original has no result to compare with: {obstacle}")
        for number, candidate in enumerate(self._candidates):
            check, space = self._check_of(number, rounds), new.space_at(candidate)
            if not check.obstacle and (objection := check.objection(space)):
                raise Declined(f"the change is not shown to be right at {space.label(0)}: {objection}")

    def _check_neighbours(self, text: Text, edits: list[Edit], new: Version) -> None:
        """A helper may serve other kernels, or the host, whose results are not compared."""
        kernel = self._now.facts.kernel
        body = text.body_of(text.at(kernel.position)) if kernel.position.file == text.source.name else None
        outside = [s for s, _, _ in edits if not (body and text.start(body[0]) < s <= text.start(body[-1]))]
        if not outside:
            return
        token = max(n for n in range(len(text.words)) if text.start(n) <= outside[0])
        before, after = (self._other_kernels(version.problem, kernel.name) for version in (self._now, new))
        if before != after or "__host__" in text.headings_around(token):
            raise Declined("it is in a function that other code uses too")

    def _other_kernels(self, problem: Problem, own: str) -> list[str]:
        whole = replace(problem, kernel=None, program=replace(problem.program, instance=""))
        try:
            kernels = read_kernels(whole, self._explained.ranking.device)
        except InputError:
            raise Declined("it is in a function that other kernels, which cannot be read, may use") from None
        others = (r.facts.kernel for name, readings in kernels.items() if name != own for r in readings)
        return [re.sub(r"line \d+", "", listing(kernel)) for kernel in others]

    def _conflicts(self, space: Space) -> dict[str, Conflict]:
        found = conflicts_in(space.batches[0].facts, space.launches, space.device)
        return {conflict.site.access.buffer.name: conflict for conflict in found}

    def _pad_arrays(self) -> None:
        lines = {finding.position[:2]: finding for finding in self._wanted("bank-conflict")}
        for name, conflict in self._conflicts(self._now.space).items() if lines else ():
            if finding := lines.get(conflict.site.access.position[:2]):
                self._try([finding], partial(self._pad, name))

    def _pad(self, name: str) -> str:
        conflict, best = self._conflicts(self._now.space)[name], self._explained.ranking.best

        def ways_in(space: Space) -> float:
            return found.ways if (found := self._conflicts(space).get(name)) else 1.0

        size = conflict.site.access.buffer.bytes
        is_tuned = best and best.settings != self._at.settings and size and size.gist
        if best and is_tuned and ways_in(space := self._now.space_at(best)) <= conflict.ways_left:
            raise Declined(f"the setting {space.label(0)} already mends it")
        text = self._now.text_at(conflict.site.access.buffer.position)
        self._adopt(text, paddings(text, conflict), lambda new: ways_in(new.space) < conflict.ways_left + 0.5)
        return f"pads {name}"

    def _sums(self, version: Version) -> Iterator[list[Sum]]:
        """Those of each loop that were reported."""
        said = {finding.evidence for finding in self._wanted("global-accumulator")}
        files = {source.name: source.text for source in version.problem.program.sources}
        sums = [
            s
            for s in sums_in(version.facts)
            if s.finding.evidence in said and any(unsuppressed([s.finding], files))
        ]
        for line in dict.fromkeys(each.loop.counter.loop.line for each in sums):
            yield [each for each in sums if each.loop.counter.loop.line == line]

    def _promote_sums(self) -> None:
        # From the last loop to the first, so that the places of those before it stay.
        for number, sums in reversed(list(enumerate(self._sums(self._original)))):
            self._try([each.finding for each in sums], partial(self._promote, number))

    def _promote(self, number: int) -> str:
        loops = list(self._sums(self._now))
        if number >= len(loops):
            raise Declined("another change has moved it")
        sums = loops[number]
        text = self._now.text_at(sums[0].store.access.position)
        self._adopt(
            text,
            [private_sums(text, self._now.facts, sums)],
            lambda new: sum(map(len, self._sums(new))) < sum(map(len, loops)),
        )
        return f"keeps the sum in a private variable; {overlap_of(sums)}, as in this launch"

    def _guard(self) -> None:
        if findings := self._wanted("missing-bounds-test"):
            self._try(findings, self._add_guard)

    def _add_guard(self) -> str:
        now, check = self._now, self._check_of(0, False)
        unguarded = [d for d in range(now.reading.dimensions) if unguarded_site(now.reading, d)]
        bounds = [(d, bound_of(now.problem, now.space, d)) for d in unguarded]
        usual = _PADDED_SHAPES[len(now.problem.global_size)]
        shape = [side if d in unguarded else self._at.local_size[d] for d, side in enumerate(usual)]
        shape = [
            side + (d in unguarded and now.space.wanted[0, d] % side == 0) for d, side in enumerate(shape)
        ]

        def can_pad(new: Version) -> bool:
            if not check.obstacle and (objection := check.objection(new.space_at(self._at, shape))):
                raise Declined(f"a padded launch is not shown to be right: {objection}")
            return not any(unguarded_site(new.reading, d) for d in unguarded)

        text = now.text_at(now.facts.kernel.position)
        self._adopt(text, [early_return(text, now.space, bounds)], can_pad, may_cost=True)
        held = listed(f"{name} in {'xyz'[d]}" for d, name in bounds)
        return f"lets the host round the global size up; the data must end at {held}, as in this launch"

    def _make_floats(self) -> None:
        if findings := self._wanted("accidental-double"):
            self._try(findings, self._add_suffixes)

    def _doubles(self, version: Version) -> list[Position]:
        found = unsuppressed(accidental_doubles(version.reading), version.reading.variant.files)
        return sorted({finding.position for finding in found})

    def _add_suffixes(self) -> str:
        positions, language = self._doubles(self._now), self._now.facts.kernel.language
        text = self._now.text_at(positions[0] if positions else self._now.facts.kernel.position)
        edits = float_constants(text, positions, language)
        self._adopt(text, [edits] * bool(edits), lambda new: not self._doubles(new), rounds=True)
        return f"makes the constant{'s' * (len(edits) > 1)} float; {_ROUNDING}"
