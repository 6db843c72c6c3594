"""Kernels of stereo and optical flow."""
