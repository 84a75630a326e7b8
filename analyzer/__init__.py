"""Ranks and prunes OpenCL work-group sizes and tuning parameters by reading the kernel."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Each name is imported on first use, so that a command pays only for the stages that it runs.
_EXPORTS = {
    ".capture.assembly": ("open_capture",),
    ".capture.folder": ("Capture",),
    ".capture.plan": ("Outcome", "Plan", "load_plan"),
    ".capture.results": ("Application", "KindChoice"),
    ".commands.analyze": ("analyze", "with_size"),
    ".commands.application": (
        "ApplicationExplanation",
        "explain_application",
        "rank_application",
        "tune_application",
    ),
    ".commands.calibrate": ("Calibration", "calibrate"),
    ".commands.capture": ("capture_application",),
    ".commands.devices": ("Devices", "devices"),
    ".commands.dispatch": ("Dispatch", "dispatch"),
    ".commands.evaluate": ("evaluate",),
    ".commands.explain": ("Explanation", "explain"),
    ".commands.in_process": ("applying", "capturing"),
    ".commands.lookup": ("lookup",),
    ".commands.portable": ("rank_portable",),
    ".commands.rank": ("prune", "rank"),
    ".commands.record": ("record",),
    ".commands.run": ("run_application",),
    ".commands.tune": ("tune",),
    ".confirm.results": ("Recording", "Trial", "Tuning"),
    ".errors": ("InputError", "NoCandidateError", "SourceError", "WgpruneError"),
    ".findings.analysis": ("Analysis", "KernelAnalysis"),
    ".findings.finding": ("Finding",),
    ".findings.patching.patch": ("Patch",),
    ".hardware.catalogue": ("load_device",),
    ".hardware.device": ("Device",),
    ".harness.metrics": ("Prediction",),
    ".harness.scoring": ("Evaluation",),
    ".problem.loading": ("load_problem", "make_problem"),
    ".problem.model": ("Memory", "Problem"),
    ".reports.t4": ("write_t4",),
    ".search.portable": ("PortableRanking",),
    ".search.ranking": ("Candidate", "Ranking"),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from .capture.assembly import open_capture as open_capture
    from .capture.folder import Capture as Capture
    from .capture.plan import Outcome as Outcome
    from .capture.plan import Plan as Plan
    from .capture.plan import load_plan as load_plan
    from .capture.results import Application as Application
    from .capture.results import KindChoice as KindChoice
    from .commands.analyze import analyze as analyze
    from .commands.analyze import with_size as with_size
    from .commands.application import ApplicationExplanation as ApplicationExplanation
    from .commands.application import explain_application as explain_application
    from .commands.application import rank_application as rank_application
    from .commands.application import tune_application as tune_application
    from .commands.calibrate import Calibration as Calibration
    from .commands.calibrate import calibrate as calibrate
    from .commands.capture import capture_application as capture_application
    from .commands.devices import Devices as Devices
    from .commands.devices import devices as devices
    from .commands.dispatch import Dispatch as Dispatch
    from .commands.dispatch import dispatch as dispatch
    from .commands.evaluate import evaluate as evaluate
    from .commands.explain import Explanation as Explanation
    from .commands.explain import explain as explain
    from .commands.in_process import applying as applying
    from .commands.in_process import capturing as capturing
    from .commands.lookup import lookup as lookup
    from .commands.portable import rank_portable as rank_portable
    from .commands.rank import prune as prune
    from .commands.rank import rank as rank
    from .commands.record import record as record
    from .commands.run import run_application as run_application
    from .commands.tune import tune as tune
    from .confirm.results import Recording as Recording
    from .confirm.results import Trial as Trial
    from .confirm.results import Tuning as Tuning
    from .errors import InputError as InputError
    from .errors import NoCandidateError as NoCandidateError
    from .errors import SourceError as SourceError
    from .errors import WgpruneError as WgpruneError
    from .findings.analysis import Analysis as Analysis
    from .findings.analysis import KernelAnalysis as KernelAnalysis
    from .findings.finding import Finding as Finding
    from .findings.patching.patch import Patch as Patch
    from .hardware.catalogue import load_device as load_device
    from .hardware.device import Device as Device
    from .harness.metrics import Prediction as Prediction
    from .harness.scoring import Evaluation as Evaluation
    from .problem.loading import load_problem as load_problem
    from .problem.loading import make_problem as make_problem
    from .problem.model import Memory as Memory
    from .problem.model import Problem as Problem
    from .reports.t4 import write_t4 as write_t4
    from .search.portable import PortableRanking as PortableRanking
    from .search.ranking import Candidate as Candidate
    from .search.ranking import Ranking as Ranking
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name == "kernel_tuner":
            return import_module(".kernel_tuner", __name__)
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULE_OF[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULE_OF})
