"""Facts about a kernel that hold for any launch."""
