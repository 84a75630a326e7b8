"""`rank`, `tune` and `explain` on a captured folder."""

from collections.abc import Callable, Collection
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..capture.assembly import open_capture, trouble_with
from ..capture.calls import load_samples
from ..capture.choices import choose_by_prediction
from ..capture.confirmation import budgets_of, choose_by_runs
from ..capture.devices import is_meant, model_patterns, name_patterns
from ..capture.folder import Capture, Kind
from ..capture.overview import application_of, kinds_to_rank
from ..capture.results import Application, KindChoice
from ..capture.study import KindStudy
from ..confirm.driver.discovery import choose_device
from ..errors import InputError, NoCandidateError
from ..files import write_file
from ..hardware.catalogue import load_device
from ..hardware.device import Device
from ..hardware.live import describe
from ..problem.checks import check_count
from ..problem.messages import suggestion
from ..reports.application import check_plan_file, plan_text
from .devices import choose_model
from .explain import Explanation, explain
from .tune import tune

Folder = Capture | str | Path
Progress = Callable[[str], None]

EXPLAINED_KINDS = 3


def rank_application(
    folder: Folder,
    device: Device | str | Path | None = None,
    plan: str | Path | None = None,
    may_differ: Collection[str] = (),
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Application:
    """A size for each kind of launch in a captured folder, by prediction. The plan is written to `plan`.

    `may_differ` names buffers, of any kernel, whose contents may change with the size. With an `executor`,
    kinds are ranked in parallel.
    """
    capture, model = open_capture(folder, progress), choose_model(device)
    if plan is not None:
        check_plan_file(plan, capture)
    kinds, choices = kinds_to_rank(capture.kinds), {}
    task = partial(_choice, capture.folder, model, _checked_names(may_differ, capture), choose_by_prediction)
    results = (executor.map if executor and len(kinds) > 1 else map)(task, kinds)
    for place, kind in enumerate(kinds):
        if progress:
            progress(f"{place + 1}/{len(kinds)} ranking {kind.name}")
        choices[kind.name] = next(results)
    patterns = model_patterns(model)
    is_here = capture.device is not None and is_meant(patterns, capture.device)
    return _saved(application_of(capture, model, choices, (model.name, patterns), False, is_here), plan)


def tune_application(
    folder: Folder,
    device: Device | str | Path | None = None,
    on: str | None = None,
    budget: int | None = None,
    plan: str | Path | None = None,
    may_differ: Collection[str] = (),
    store: str | Path | None = None,
    progress: Progress | None = None,
    *,
    timeout_s: float | None = None,
    fresh: bool = False,
) -> Application:
    """As `rank_application`, confirmed by runs on the captured data. The plan goes to FOLDER/plan.json.

    `budget` is the number of sizes to time for each kind; by default it follows the kind's share of the time.
    """
    check_count("budget", budget)
    capture = open_capture(folder, progress)
    check_plan_file(plan := capture.folder / "plan.json" if plan is None else plan, capture)
    names, live = _checked_names(may_differ, capture), choose_device(on)
    model = describe(live) if device is None else load_device(device)
    target = live.board_name or live.name, name_patterns(live.board_name or live.name)
    is_here = capture.device is not None and is_meant(target[1], capture.device)
    kinds, choices = kinds_to_rank(capture.kinds), {}
    # Only a capture of this device says which kinds matter on it.
    survey = None if is_here else rank_application(capture, model, None, names, progress)
    costs = {row.kind.name: row.share for row in survey.rows} if survey else {}
    budgets = budgets_of(capture.kinds, kinds, costs, budget)
    for place, kind in enumerate(kinds):

        def say(message: str, step: str = f"{place + 1}/{len(kinds)} {kind.name}") -> None:
            if progress:
                progress(f"{step}: {message}")

        say("ranking")
        run = partial(
            tune,
            device=device,
            on=str(live.index),
            store=store,
            progress=say,
            timeout_s=timeout_s,
            fresh=fresh,
        )
        after = capture.folder if is_here else None
        confirm = partial(choose_by_runs, tune=run, budget=budgets[kind.name], outputs_in=after)
        choices[kind.name] = _choice(capture.folder, model, names, confirm, kind)
    return _saved(application_of(capture, model, choices, target, True, is_here), plan)


@dataclass(frozen=True, eq=False)
class ApplicationExplanation:
    application: Application
    explanations: tuple[Explanation, ...]
    """Of the most costly kinds: the best size, against today's where they differ."""

    def html(self) -> str:
        """One page that needs no other file."""
        from ..reports.application_page import application_page

        return application_page(self.application, self.explanations)

    def _repr_html_(self) -> str:
        return self.application._repr_html_()


def explain_application(
    folder: Folder,
    device: Device | str | Path | None = None,
    kernel: str | None = None,
    may_differ: Collection[str] = (),
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> ApplicationExplanation:
    """The view of the whole, and why the most costly kinds, or those of `kernel`, are as fast as they are."""
    capture = open_capture(folder, progress)
    known = [name for kind in capture.kinds for name in (kind.kernel, kind.name)]
    if kernel is not None and kernel not in known:
        raise InputError(f"{capture.folder}: no kernel {kernel!r} was launched{suggestion(kernel, known)}")
    application = rank_application(capture, device, None, may_differ, progress, executor)
    rows = [row for row in application.rows if kernel in (None, row.kernel, row.kind.name)]
    explanations = []
    for row in [row for row in rows if row.is_ranked and row.best][:EXPLAINED_KINDS]:
        if progress:
            progress(f"explaining {row.kind.name}")
        problem = load_samples(capture.folder, row.kind, may_differ)[0]
        sizes = (row.now, row.best) if row.changed and row.now else (row.best, None)
        explanations.append(explain(problem, application.device, *sizes))
    return ApplicationExplanation(application, tuple(explanations))


def _choice(
    folder: Path,
    model: Device,
    may_differ: Collection[str],
    choose: Callable[[KindStudy], KindChoice],
    kind: Kind,
) -> KindChoice:
    """One kind that cannot be ranked does not stop the others."""
    try:
        return choose(KindStudy(folder, kind, model, may_differ))
    except NoCandidateError as error:
        return KindChoice(kind, is_ranked=True, safety="refused", note=": ".join(str(error).splitlines()[:2]))
    except Exception as error:
        return KindChoice(kind, note=trouble_with(error))


def _checked_names(may_differ: Collection[str], capture: Capture) -> tuple[str, ...]:
    names = (may_differ,) if isinstance(may_differ, str) else tuple(may_differ)
    known = {name for kind in capture.kinds for name in kind.memories}
    for name in names:
        if name not in known:
            raise InputError(f"may_differ: no captured kernel has a buffer {name!r}{suggestion(name, known)}")
    return names


def _saved(application: Application, plan: str | Path | None) -> Application:
    if plan is not None:
        write_file(plan, plan_text(application.plan))
    return application
