"""The size of a set of addresses of the form sum(index * stride), without listing it."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array

_FAR = 1e30


class Lattice(NamedTuple):
    run: Array
    """The length of each contiguous run."""
    outer: list[tuple[Array, Array]]
    """The pitch and the count of each further dimension, by rising pitch."""

    def runs(self) -> Any:
        return prod(count for _, count in self.outer)

    def size(self) -> Array:
        return np.asarray(self.run * self.runs())

    def overlap(self, shift: Array, least_run: int) -> Array:
        """The share that the set has in common with itself, shifted by each column of `shift`."""
        shared = np.ones(shift.shape)
        for pitch, count in reversed(self.outer):
            steps = np.rint(shift / pitch[:, None])
            shared *= np.maximum(0, 1 - np.abs(steps) / count[:, None])
            shift = shift - steps * pitch[:, None]
        return np.asarray(
            shared * np.maximum(0, 1 - np.abs(shift) / np.maximum(self.run, least_run)[:, None])
        )


def merge(strides: Sequence[Array], counts: Sequence[Array], run: Array, gap: int = 0) -> Lattice:
    """Merges indices in the order of their strides. Runs less than `gap` apart count as one."""
    if not strides:
        return Lattice(run, [])
    pitch, length = np.full(len(run), _FAR), np.ones(len(run))
    outer = []
    for stride, count in _by_stride(strides, counts):
        if not np.count_nonzero(moves := stride < _FAR):
            break
        is_open = moves & (pitch < _FAR)
        in_run = (moves ^ is_open) & (stride <= run + gap)
        run, opens = run + in_run * (count - 1) * stride, moves ^ in_run
        if np.count_nonzero(is_open):
            ratio = stride / pitch
            extends = is_open & (ratio == np.rint(ratio)) & (ratio <= length)
            length, opens = length + extends * (count - 1) * ratio, opens ^ extends
            if np.count_nonzero(closes := is_open ^ extends):
                outer.append((np.where(closes, pitch, _FAR), np.where(closes, length, 1)))
        pitch, length = np.where(opens, stride, pitch), np.where(opens, count, length)
    return Lattice(run, [*outer, (pitch, length)])


def _by_stride(strides: Sequence[Array], counts: Sequence[Array]) -> list[tuple[Array, Array]]:
    """Sorted in each row, with what does not move last. numpy would sort the rows one at a time."""
    indices: list[tuple[Array, Array]] = []
    for stride, count in zip(strides, counts, strict=True):
        if not np.count_nonzero(moves := (count > 1) & (stride != 0)):
            continue
        stride = np.where(moves, np.abs(stride), _FAR)
        for place, (other, its_count) in enumerate(indices):
            if np.count_nonzero(swaps := stride < other):
                indices[place] = np.minimum(stride, other), np.where(swaps, count, its_count)
                stride, count = np.maximum(stride, other), np.where(swaps, its_count, count)
        indices.append((stride, count))
    return indices
