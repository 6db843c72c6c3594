"""Distance transforms and exact inference on trees of springs, for any scores."""
