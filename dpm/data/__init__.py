"""Images, data sets, detections and the files that hold them."""
