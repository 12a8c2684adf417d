"""The error that users can fix."""


class InputError(ValueError):
    """A file, setting or argument is wrong. The message is one line that names the cause."""


def printable(text: str) -> str:
    """Text for a message, with its control characters escaped."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
