"""Kernels of the fast search, which computes in 8 bits."""
