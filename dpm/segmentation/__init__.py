"""Masks: which pixels inside a detection belong to the object."""
