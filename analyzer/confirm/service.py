"""What the worker process does with the driver."""

from ..hardware.live import LiveDevice
from .runtime import listed_devices, probe


class Service:
    def count_devices(self) -> int:
        return len(listed_devices())

    def probe(self, index: int) -> LiveDevice | None:
        return probe(listed_devices()[index], index)
