"""Latent SVM training with hard-negative mining."""
