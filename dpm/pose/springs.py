"""`SpringTree` under its public name, `dpm.pose.SpringTree`."""

from dpm.springs.trees import SpringTree

__all__ = ["SpringTree"]
