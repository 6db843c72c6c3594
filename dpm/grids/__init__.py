"""Learned models on the pixel grid: stereo and optical flow."""
