"""Replaces a live device's guessed memory bandwidth by a measurement, once."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from ...errors import InputError
from ...files import make_folder
from ...hardware.live import describe, match
from ...hardware.measurements import keep_figures, measurements_path
from ...hardware.report import LiveDevice
from ..driver.process import RunFailure, WorkerProcess

_DEADLINE_S = 30.0


def measure_guesses(
    live: LiveDevice, progress: Callable[[str], None] | None = None, spare: WorkerProcess | None = None
) -> None:
    """The guess stays if the driver fails or has no clock, or if the result could not be kept.

    A `spare` worker stays open if it succeeds.
    """
    if not (live.tick_ns and match(live).bandwidth_is_guess):
        return
    with suppress(RunFailure, InputError):
        make_folder(measurements_path(live).parent)
        if progress:
            progress(f"Measuring the memory bandwidth of {live.name}, once")
        with ExitStack() as stack:
            worker = stack.enter_context(closing(spare or WorkerProcess()))
            keep_figures(live, worker.call(_DEADLINE_S, "measure_bandwidth", live, describe(live)))
            if spare:
                stack.pop_all()
