"""Measuring how close the found keypoints are to the labelled ones."""
