"""Finding poses: the tree search, voting, refinement and linking across frames."""

# Users know these classes from `dpm.pose`, and a lazy name must come from a submodule.
from dpm.springs.fans import SpringFan as SpringFan
from dpm.springs.mixtures import SpringMixture as SpringMixture
from dpm.springs.trees import SpringTree as SpringTree
