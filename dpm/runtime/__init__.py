"""Threads, clusters, progress bars and terminal text, which every other folder may use."""
