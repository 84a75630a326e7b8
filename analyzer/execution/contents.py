"""What memory holds before a launch: the user's data, or else a hash of the address."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from ..arrays import Array
from ..ir.kernel import Buffer
from ..ir.types import Scalar
from .operations import held_as

OWN_BOUND, SHARED_BOUND = 16, 1500
"""For made-up integers that can end a loop. One that a group shares out must be longer than the group."""
_INDEX_BITS = 22
_STRETCH_BITS = 5
_ODD_IN_256 = np.array([0, 192, *[0] * 30, *[64, 0, 8, 0, 0, 128, 0, 2, 0, 0, 0, 16] * 3, 0, 0, 0])
"""For each stretch in turn. Up to 1,024 cells, each doubling from the start adds none that is odd."""
_ODD = np.uint32(0x9E3779B1), np.uint32(0x85EBCA6B)


class Pattern(Enum):
    PLAIN = auto()
    """Floats between 0 and 1, and positive integers."""
    TELLING = auto()
    """Both signs, many magnitudes, and the numbers that the kernel compares with."""
    RISING = auto()
    """A maximum then lies at the end of its range, which is what a wrong size leaves out."""
    FALLING = auto()
    SOARING = auto()
    """Rising, from above any usual starting value of a maximum."""
    SINKING = auto()
    SPECKLED = auto()
    """A number below those tested for, with stretches in which some cells hold a large or a tested one."""
    PITTED = auto()
    """The reverse. Both have ties, and tests that hold in some groups and not at all in others."""
    PEAK = auto()
    PIT = auto()
    """As those two, with odd cells at the very start alone, so that one group has any whatever its shape."""


RAMPS = Pattern.RISING, Pattern.FALLING, Pattern.SOARING, Pattern.SINKING
SPARSE = Pattern.SPECKLED, Pattern.PITTED
LONE = Pattern.PEAK, Pattern.PIT


class Junk(Enum):
    """What an unwritten cell reads as. It is harmless if none of these changes a result."""

    ZERO = 0
    SMALL = 1
    HUGE = 2
    NEGATIVE = 3
    NAN = 4


@dataclass(frozen=True, eq=False)
class Contents:
    given: Mapping[str, Array]
    """Bytes, by argument."""
    bounding: frozenset[str]
    """The buffers that can end a loop."""
    indexing: frozenset[str]
    """Those that decide an address."""
    scattering: frozenset[str]
    """Those that decide where a result goes. Their cells all differ, so that the data cause no race."""
    numbers: Array
    """The constants and arguments of the kernel's tests on data."""
    least: float
    """The least of those that the kernel has, or 0."""
    pattern: Pattern = Pattern.PLAIN
    bound: int = OWN_BOUND
    draw: int = 0
    """Another number gives other made-up data."""

    def known(self, buffer: Buffer) -> Array | None:
        if buffer.data is not None:
            return np.frombuffer(buffer.data, np.uint8)
        return self.given.get(buffer.name) if buffer.bytes is None and buffer.space != "image" else None

    def at(self, buffer: Buffer, offsets: Array, type_: Scalar) -> Array:
        cells, known = offsets >> (type_.bytes.bit_length() - 1), self.known(buffer)
        if known is not None and len(known) >= type_.bytes:
            found = (
                known[: len(known) // type_.bytes * type_.bytes].view(type_.dtype).take(cells, mode="clip")
            )
        else:
            found = self._made_up(buffer.name, cells, type_)
        return np.asarray(found).astype(held_as(type_).dtype, copy=False)

    def _made_up(self, name: str, cells: Array, type_: Scalar) -> Any:
        if type_.is_integer and name in self.scattering and name not in self.bounding:
            return (cells * int(_ODD[0]) + zlib.crc32(name.encode())) & (1 << _INDEX_BITS) - 1
        random = hashed(cells, zlib.crc32(name.encode(), self.draw))
        if type_.is_integer and name in self.bounding:
            bounds = (random >> np.uint32(8)).astype(np.int64) % self.bound
            return bounds if self.pattern is Pattern.PLAIN else bounds % 8 - 1
        if self.pattern is Pattern.TELLING:
            return self._telling(random, type_)
        if self.pattern in SPARSE + LONE:
            return self._sparse(cells, random, type_)
        if self.pattern in RAMPS and type_.bytes > 1:
            return self._ramp(cells, type_, name in self.indexing)
        if type_.is_float:
            return ((random >> np.uint32(8)) + np.uint32(1)) * 2.0**-24
        return random >> np.uint32(32 - _INDEX_BITS if name in self.indexing else 20)

    def _ramp(self, cells: Array, type_: Scalar, is_index: bool) -> Array:
        top = 1 << min(8 * type_.bytes - 2, 30)
        ramp = top - cells % top - 1 if self.pattern is Pattern.FALLING else cells % top + 1
        values = np.log2(ramp + 1.0) / 32 if type_.is_float else ramp
        if self.pattern in (Pattern.SOARING, Pattern.SINKING) and not is_index:
            values = values * 4096 if type_.is_float else values + top // 2
            values = values if self.pattern is Pattern.SOARING else -values
        return np.asarray(values)

    def _sparse(self, cells: Array, random: Array, type_: Scalar) -> Array:
        high = 2 * np.abs(self.numbers).max() + 777
        high = high if type_.is_float else min(high, 2.0 ** min(8 * type_.bytes - 1, 30) - 1)
        low = min(self.least / 2, self.least * 2)
        is_low = self.pattern in (Pattern.SPECKLED, Pattern.PEAK)
        usual, odd = (low, high) if is_low else (high, -high * type_.is_signed)
        rare = np.concatenate([np.full(len(self.numbers), odd), self.numbers])
        if self.pattern in LONE:
            found = np.append(rare[len(self.numbers) - 1 :], usual).take(cells, mode="clip")
        else:
            is_odd = random & np.uint32(0xFF) < _ODD_IN_256[(cells >> _STRETCH_BITS) % len(_ODD_IN_256)]
            found = np.where(is_odd, rare[(random >> np.uint32(8)) % len(rare)], usual)
        return np.asarray(found if type_.is_float else found.astype(np.int64))

    def _telling(self, random: Array, type_: Scalar) -> Array:
        kind, rest = random >> np.uint32(30), (random >> np.uint32(4) & np.uint32(0xFFFFFF)).astype(np.int64)
        near = self.numbers[rest % len(self.numbers)]
        signed = (rest & 0xFFFF) / 0x8000 - 1
        wide = signed * np.exp2(rest >> 20)
        beside = near + (np.maximum(np.abs(near), 1) * signed / 4 if type_.is_float else np.sign(signed))
        found = np.choose(kind, [near, beside, wide, signed * 4])
        return np.asarray(found if type_.is_float else found.astype(np.int64))


def hashed(cells: Array, seed: int) -> Array:
    state = (cells ^ cells >> 29).astype(np.uint32)
    state += seed
    for odd, shift in zip(_ODD, (15, 13), strict=True):
        state *= odd
        state ^= state >> shift
    return np.asarray(state)


def junk_at(fills: Array, offsets: Array, type_: Scalar) -> Array:
    """`fills` has a `Junk` value for each offset."""
    if not np.count_nonzero(fills):
        return np.zeros(len(offsets), held_as(type_).dtype)
    # Junk differs from cell to cell, or an even number of cells could cancel.
    small, huge = (
        (hashed(offsets, 0) >> np.uint32(20)).astype(np.int64) + 1,
        1 << min(8 * type_.bytes - 2, 30),
    )
    scales = [0.0, 1.0, 1e30, -1e30, np.nan] if type_.is_float else [0, 1, 3, -5, 0]
    starts = [0] * 5 if type_.is_float else [0, 0, huge, -huge, 1]
    return np.asarray(
        (np.array(starts)[fills] + np.array(scales)[fills] * small).astype(held_as(type_).dtype)
    )
