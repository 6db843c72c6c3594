"""The Numba kernels. Each reads and writes arrays, runs on one thread and releases the GIL."""
