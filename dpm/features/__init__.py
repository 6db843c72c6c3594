"""The HOG pyramid, and the mappings between pixels, cells and levels."""
