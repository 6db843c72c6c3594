"""COCO's JSON: boxes, keypoints and masks."""
