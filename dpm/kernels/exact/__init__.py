"""Kernels of the exact search: filter responses, distance transforms and scores."""
