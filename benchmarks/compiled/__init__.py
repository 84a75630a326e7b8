"""What real compilers make of a kernel, for instruction_counts.py."""
