"""The unit in which speed is stated: one uncached build of a program on PoCL."""

import os
import time
import warnings


def build_seconds(source, options):
    """Processor time, or None if PoCL refuses the program."""
    os.environ["POCL_KERNEL_CACHE"] = "0"
    import pyopencl as cl

    platform = next(p for p in cl.get_platforms() if "Portable" in p.name)
    context = cl.Context(platform.get_devices()[:1])
    with warnings.catch_warnings(action="ignore"):
        cl.Program(context, "__kernel void warm_up() {}").build(cache_dir=False)
        start = time.process_time()
        try:
            cl.Program(context, source).build(options, cache_dir=False)
        except cl.Error:
            return None
    return time.process_time() - start
