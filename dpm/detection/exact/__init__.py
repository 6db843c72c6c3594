"""The exact search, which scores every window of the pyramid."""
