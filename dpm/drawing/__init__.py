"""Pictures of detections, models, data sets and curves."""
