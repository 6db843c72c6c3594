"""The fast search, which scores only the promising windows."""
