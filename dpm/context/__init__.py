"""Contextual rescoring: a set of models corrects its confidences by the whole image."""
