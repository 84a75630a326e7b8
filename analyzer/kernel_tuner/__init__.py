"""wgprune inside Kernel Tuner, which must be installed: `tune_kernel(..., strategy=Strategy())`."""

from importlib.util import find_spec

if not find_spec("kernel_tuner"):
    raise ImportError("wgprune.kernel_tuner needs Kernel Tuner: install wgprune[kernel-tuner]")

from .strategy import Strategy, restriction

__all__ = ["Strategy", "restriction"]
