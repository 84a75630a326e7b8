"""GPU models as data: architectures, devices and fitted coefficients."""
