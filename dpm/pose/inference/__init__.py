"""Finding poses: the tree search, voting, refinement and linking across frames."""

# Users know this class as `dpm.pose.SpringTree`, and a lazy name must come from a submodule.
from dpm.springs.trees import SpringTree as SpringTree
