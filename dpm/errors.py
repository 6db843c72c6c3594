"""The one kind of error that is the input's fault and not a bug."""


class DpmError(Exception):
    """Bad input. The message is one line: the file, the fault and, where we know it, the fix."""
