"""The readers of label files, with one module for each format. YOLO is in `text`."""
