"""What the user asks: the kernel, its arguments and the candidates."""
