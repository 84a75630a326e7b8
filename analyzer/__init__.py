"""Ranks and prunes OpenCL work-group sizes and tuning parameters by reading the kernel."""
