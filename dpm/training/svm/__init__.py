"""The SVM: its feature vectors, their cache and the solver."""
