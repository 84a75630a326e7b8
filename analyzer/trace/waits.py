"""How often a warp waits for memory, and what it holds in registers meanwhile.

Independent loads in one stretch of code are issued together and waited for once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..ir.values import Op
from ..passes.domains import loops_of
from ..passes.facts import Site
from ..passes.uniformity import known_to_compiler
from .batch import BatchTrace
from .compiler.liveness import KeptWords
from .workload import Totals

_MOST_PATHS = 8
_MOST_INDIRECTIONS = 3


class Wait(NamedTuple):
    rounds: Array
    loads: Array
    first_warp: Array
    last_warp: Array

    def shared_with(self, other: "Wait") -> "Wait":
        return Wait(
            np.maximum(self.rounds, other.rounds),
            self.loads + other.loads,
            np.minimum(self.first_warp, other.first_warp),
            np.maximum(self.last_warp, other.last_warp),
        )


def add_waits(batch: BatchTrace, total: Totals) -> None:
    kept_words = KeptWords(
        list(batch.sites), lambda site: batch.sites[site].emission, batch.unrolling, batch.device
    )
    local: dict[int, set[str]] = defaultdict(set)
    filling = set()
    for site in batch.sites:
        if site.access.buffer.space == "local":
            local[site.phase].add(site.access.kind)
            filling.add(_place_of(site))
    for (space, phase), stretches in _stretches(batch).items():
        rounds, count = _longest_path(
            _wait_for(loads, space, batch, kept_words, total) for loads in stretches.values()
        )
        total[f"path_{space}_rounds"] += rounds
        total[f"path_{space}_loads"] += count
        if space == "global" and local[phase] == {"store"}:
            # A loop that only ends in a local store is no part of the filling.
            loads = [(batch.sites[site], _place_of(site) in filling) for site in chain(*stretches.values())]
            shares = [traced.counts.longest * traced.emission.instructions for traced, _ in loads]
            staged = sum(share for share, (_, fills) in zip(shares, loads, strict=True) if fills)
            total["path_staging_loads"] += count * staged / np.maximum(sum(shares), 1e-9)


def _place_of(site: Site) -> object:
    return site.phase, *(loop.counter for loop in loops_of(site.domain))


def _stretches(batch: BatchTrace) -> dict[tuple[str, int], dict[object, list[Site]]]:
    """By memory and phase."""
    stretches: dict[tuple[str, int], dict[object, list[Site]]] = defaultdict(lambda: defaultdict(list))
    for site in batch.sites:
        if site.access.kind == "load" and (route := batch.route(site)) in ("local", "global", "image"):
            rolled = [r.counter for r in loops_of(site.domain) if not all(map(known_to_compiler, r.limits))]
            depth = sum(s.op is Op.LOAD and s.read.buffer.space != "private" for s in site.offset.gist)
            key = min(depth, _MOST_INDIRECTIONS), batch.fences(site).before, *rolled
            stretches["local" if route == "local" else "global", site.phase][key].append(site)
    return stretches


def _wait_for(
    loads: Sequence[Site], space: str, batch: BatchTrace, kept_words: KeptWords, total: Totals
) -> Wait:
    """Also raises the words that `total` holds to those of this stretch."""
    held: Totals = defaultdict(float)
    wait = None
    for site in loads:
        traced = batch.sites[site]
        counts, emission = traced.counts, traced.emission
        held[f"{space}_batch_words"] += emission.batch_words
        held["reused_words"] += kept_words(site, emission)
        held["address_words"] += emission.pointers if space == "global" else 0
        own = Wait(
            counts.longest * emission.waits,
            counts.longest * emission.instructions,
            counts.first_warp,
            counts.last_warp,
        )
        wait = own if wait is None else wait.shared_with(own)
    for name, words in held.items():
        total[name] = np.maximum(total[name], words)
    assert wait is not None
    return wait


def _longest_path(waits: Iterator[Wait]) -> tuple[Array, Array]:
    """Stretches that different warps execute run side by side, so only those of one warp add up."""
    leading = list(islice(waits, _MOST_PATHS))
    if len(leading) == 1:
        return leading[0][:2]
    warps = np.array([wait.first_warp for wait in leading])
    rounds, loads = np.zeros(warps.shape), np.zeros(warps.shape)
    for wait in chain(leading, waits):
        takes_part = (wait.first_warp <= warps) & (warps <= wait.last_warp)
        rounds += wait.rounds * takes_part
        loads += wait.loads * takes_part
    return rounds.max(axis=0), loads.max(axis=0)
