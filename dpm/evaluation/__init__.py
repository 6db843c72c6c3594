"""Matching to ground truth, precision/recall curves and average precision."""
