"""From a workload and a device to a time."""
