"""Reading and writing images, videos, data sets and results."""
