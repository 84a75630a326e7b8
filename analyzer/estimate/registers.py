"""The registers that a work-item would take if the compiler had no limit."""

import numpy as np

from ..arrays import Array
from ..hardware.device import Device
from ..trace.workload import Workload


def register_demand(workload: Workload, device: Device) -> Array:
    w = workload
    batch = np.minimum(w.global_batch_words + w.local_batch_words, 24 + w.array_words / 4)
    return np.asarray(12 + w.live_words + w.array_words + batch + np.minimum(w.address_words, 8))
