"""Detections as a labelled data set, which people correct and train on."""
