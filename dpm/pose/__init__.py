"""Pose estimation with a tree of parts: detect keypoints, train models and evaluate them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
