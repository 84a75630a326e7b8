"""Real runs through pyopencl."""
