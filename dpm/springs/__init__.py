"""Distance transforms and exact inference on parts that springs tie together, for any scores."""
