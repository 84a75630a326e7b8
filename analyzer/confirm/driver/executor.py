"""Runs launches in a worker process, under deadlines, and starts another when one is lost."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...arrays import Array
from ...errors import WgpruneError
from ...hardware.live import LiveDevice
from .launch import Build, BuildReport, Launch
from .process import START_DEADLINE_S, RunFailure, Status, WorkerProcess

BUILD_DEADLINE_S = 120.0
FIRST_LAUNCH_DEADLINE_S = 60.0
MIN_LAUNCH_DEADLINE_S = 10.0
DEADLINE_FACTOR = 20
"""A launch may take this many times as long as the slowest that has finished."""
MAX_SAMPLES = 7
SAMPLING_MS = 200.0


@dataclass(frozen=True)
class Run:
    """What happened to one candidate. Whether its output is right is judged apart, by the digests."""

    status: Status
    time_ms: float | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    detail: str = ""
    registers: int | None = None
    deadline_s: float | None = None
    """The deadline that it missed."""

    @classmethod
    def failed(cls, failure: RunFailure) -> "Run":
        return cls(failure.status, detail=failure.detail, deadline_s=failure.deadline_s)


class Executor:
    def __init__(
        self,
        live: LiveDevice,
        given: Mapping[str, Array],
        timeout_s: float | None = None,
        spare: WorkerProcess | None = None,
    ) -> None:
        """`spare` is a worker that has started already."""
        self._spare = spare if spare and spare.is_open else None
        self._live, self._given, self.timeout_s = live, given, timeout_s
        self._worker: WorkerProcess | None = None
        self._latest: Launch | None = None
        self._slowest_s = 0.0
        self._reports: dict[Build, BuildReport] = {}

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = self._latest = None

    def build(self, build: Build) -> BuildReport:
        self._reports[build] = self._call(self.timeout_s or BUILD_DEADLINE_S, "build", build)
        return self._reports[build]

    def allow_for(self, time_s: float) -> None:
        """Widens the deadline to suit a launch that has taken this long."""
        self._slowest_s = max(self._slowest_s, time_s)

    def known_excess(self, launch: Launch) -> str:
        """Why a limit that the driver has reported for this build rules the launch out, or ""."""
        report, items = self._reports.get(launch.build), math.prod(launch.local_size or ())
        if report and items > report.max_group_size:
            return f"{items} work-items; the driver allows this kernel {report.max_group_size}"
        return ""

    def measure(self, launch: Launch, before_launch: Callable[[], None]) -> Run:
        """Builds, warms up and times. A failure is a result like any other."""
        was_used = self._latest is not None
        try:
            registers = self.build(launch.build).registers
            if excess := self.known_excess(launch):
                return Run("launch_failed", detail=excess, registers=registers)
            before_launch()
            self.launch(launch)
            samples: list[float] = []
            while len(samples) < MAX_SAMPLES and sum(samples) < SAMPLING_MS:
                samples.append(self.time_ms(launch))
            return Run("ok", statistics.median(samples), self.digests(), registers=registers)
        except RunFailure as failure:
            if failure.status == "crashed" and was_used:
                # An earlier candidate may have damaged that process.
                return self.measure(launch, lambda: None)
            return Run.failed(failure)

    def time_ms(self, launch: Launch) -> float:
        """One sample, on freshly restored buffers."""
        return float(self._launching(launch, "run"))

    def launch(self, launch: Launch) -> None:
        """Once and untimed, with every buffer restored."""
        self._latest = None
        self._launching(launch, "launch")

    def digests(self) -> Mapping[str, str]:
        """Of the latest launch's outputs."""
        return dict(self._call(START_DEADLINE_S, "inspect"))

    def outputs(self, launch: Launch) -> Mapping[str, Array]:
        if launch != self._latest:
            self.launch(launch)
        return dict(self._call(START_DEADLINE_S, "outputs"))

    def _launching(self, launch: Launch, method: str) -> Any:
        if launch != self._latest:
            if not self._latest or self._latest.build != launch.build:
                self.build(launch.build)
            self._call(START_DEADLINE_S, "load", launch)
        started = time.monotonic()
        reply = self._call(self._launch_deadline_s(), method)
        self.allow_for(time.monotonic() - started)
        self._latest = launch
        return reply

    def _launch_deadline_s(self) -> float:
        if self.timeout_s or not self._slowest_s:
            return self.timeout_s or FIRST_LAUNCH_DEADLINE_S
        return math.ceil(max(MIN_LAUNCH_DEADLINE_S, DEADLINE_FACTOR * self._slowest_s))

    def _call(self, deadline_s: float, method: str, *arguments: Any) -> Any:
        worker = self._worker or self._start()
        try:
            return worker.call(deadline_s, method, *arguments)
        except RunFailure as failure:
            # A failed launch can spoil the context, and a stray write the whole process.
            if failure.status != "compile_failed":
                self.close()
            raise

    def _start(self) -> WorkerProcess:
        self._worker, self._spare = self._spare or WorkerProcess(), None
        try:
            self._worker.call(START_DEADLINE_S, "open", self._live, self._given)
        except RunFailure as failure:
            raise WgpruneError(f"cannot use {self._live.name}: {failure.detail}") from None
        return self._worker
