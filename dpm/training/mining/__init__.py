"""Searching the training images for latent positives and hard negatives."""
