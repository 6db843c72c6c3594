"""Star matching, box prediction, suppression and the `Detector`."""
