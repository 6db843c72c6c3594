"""Estimating a model's accuracy on held-out images, and fitting its confidence."""
