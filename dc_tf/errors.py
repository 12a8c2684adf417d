"""The error that users can fix."""


class InputError(ValueError):
    """A file, setting or argument is wrong. The message is one line that names the cause."""
