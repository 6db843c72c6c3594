"""Comparing detections with labels: matching, precision/recall curves, AP and counts."""
