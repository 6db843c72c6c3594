"""The first model: its shape, its root filters and its parts."""
