"""Favours the sizes that people use, and that drivers and hardware are therefore tuned for."""

import numpy as np

from ..arrays import Array
from ..hardware.device import Device

CUSTOMARY_SIZES = (32, 64, 128, 256)
_TIE = 0.001


def is_customary(local_size: Array) -> Array:
    return np.isin(local_size.prod(axis=1), CUSTOMARY_SIZES)


def is_usual(local_size: Array) -> Array:
    """Many GPUs allow no more than 256 work-items, but where 512 launch they are nothing odd."""
    return np.isin(local_size.prod(axis=1), (*CUSTOMARY_SIZES, 512))


def doubt_of(log_error: float, device: Device) -> float:
    """The lead that an unusual size needs. The customs are those of GPUs, and count for less on a CPU."""
    return log_error / 2 if device.is_cpu else log_error


def expected_ms(time_ms: Array, usual: Array, legal: Array, log_error: float) -> Array:
    """An unusual size that leads the best usual one by less than the model's error is put just behind it.

    Of many unusual sizes, the one that leads is mostly the one on which the model errs most.
    """
    usual_ms = time_ms.min(where=usual & legal, initial=np.inf)
    lead = np.log(usual_ms / time_ms) / log_error
    is_doubted = ~usual & (lead >= 0) & (lead < 1)
    return np.where(is_doubted, usual_ms * (1 + _TIE * (2 - lead)), time_ms)
