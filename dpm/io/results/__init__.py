"""Writing detections to files, and reading them back for evaluation."""
