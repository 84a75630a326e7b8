"""A guessed bandwidth is measured once, and then used by every command."""

import pytest
from live_devices import AMD, live

import wgprune
from wgprune.commands import devices
from wgprune.confirm.calibration import guesses
from wgprune.confirm.driver.discovery import choose_device, find_devices
from wgprune.confirm.driver.process import RunFailure
from wgprune.hardware.live import describe, match
from wgprune.hardware.measurements import kept_figures, measurements_path

UNLISTED = live("NVIDIA RTX 2000 Ada", 22, nvidia_capability=(8, 9))
COPY = "__kernel void k(__global float* a, __global float* b) { a[get_global_id(0)] = b[get_global_id(0)]; }"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def answers(monkeypatch):
    """What a mock driver has yet to answer."""
    pending = [{"dram_gb_per_s": 100.0}]

    class Worker:
        def call(self, *_):
            if isinstance(answer := pending.pop(0), Exception):
                raise answer
            return answer

        def close(self):
            pass

    monkeypatch.setattr(guesses, "WorkerProcess", Worker)
    return pending


def test_a_measurement_is_made_once_and_ranks_the_machines_gpu(answers, monkeypatch):
    monkeypatch.setattr(devices, "_live_devices", lambda: (UNLISTED,))
    problem = wgprune.make_problem(COPY, global_size=1 << 26)
    guessed_ms = wgprune.rank(problem)[0].predicted_ms
    guesses.measure_guesses(UNLISTED)
    guesses.measure_guesses(UNLISTED)
    assert "[measured]\ndram_gb_per_s = 100.0" in match(UNLISTED).text()
    # The guess is the RTX 4060's 272 GB/s, for 22 of its 24 units.
    assert wgprune.rank(problem)[0].predicted_ms / guessed_ms == pytest.approx(272 * 22 / 24 / 100, rel=0.15)
    assert not kept_figures(live(UNLISTED.name, 22, driver="2.0"))


@pytest.mark.parametrize(
    ("reported", "measured"),
    [(live("NVIDIA GeForce RTX 3090", 82), False), (live("gfx1103", 6, AMD), True)],
)
def test_of_listed_gpus_only_integrated_ones_are_measured(reported, measured, answers):
    guesses.measure_guesses(reported)
    assert (describe(reported).dram_gb_per_s == 100) == measured


def test_a_failure_leaves_the_guess_and_a_damaged_file_is_replaced(answers):
    guess = describe(UNLISTED)
    answers.insert(0, RunFailure("crashed", "the worker process died"))
    guesses.measure_guesses(UNLISTED)
    measurements_path(UNLISTED).write_text("dram_gb_per_s = -")
    assert describe(UNLISTED) == guess
    guesses.measure_guesses(UNLISTED)
    assert describe(UNLISTED).dram_gb_per_s == 100


def test_nothing_is_measured_that_cannot_be_kept(answers, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    guesses.measure_guesses(UNLISTED)
    assert answers


def test_tune_measures_a_real_device(pocl):
    messages = []
    wgprune.tune(
        wgprune.make_problem(COPY, global_size=256), on="portable", budget=1, progress=messages.append
    )
    here = choose_device("portable")
    assert 0.01 < kept_figures(here)["dram_gb_per_s"] == describe(here).dram_gb_per_s < 10_000
    assert any("bandwidth" in message for message in messages)


def test_tune_goes_on_in_another_worker_if_the_measurement_ends_the_first(pocl, monkeypatch):
    monkeypatch.setattr(guesses, "_DEADLINE_S", 0.0)
    find_devices.cache_clear()
    assert wgprune.tune(wgprune.make_problem(COPY, global_size=256), on="portable", budget=1).best
