"""Following each object through the frames of a video."""
