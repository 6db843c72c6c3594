"""The model type, its file format and the voc-release5 import."""
