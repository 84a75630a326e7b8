"""Example kernels with their problem files."""
