"""Learning a tree of parts from labelled keypoints."""
