"""Labelled images: recognising a data set's layout, loading it and checking it."""
