"""Finding poses: the tree search, voting, refinement and linking across frames."""
