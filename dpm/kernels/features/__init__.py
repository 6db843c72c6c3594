"""Kernels that resize images and compute their feature channels."""
