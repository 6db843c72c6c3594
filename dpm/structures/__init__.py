"""Plain data: boxes, masks, skeletons and detections."""
