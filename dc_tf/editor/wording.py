"""Errors as the page shows them."""

import re

from dc_tf.errors import InputError, printable

# The commands' flags, and the page's controls that do the same.
_CONTROLS = {
    r"pass --force \(force=True in Python\)": "choose another way to find its parts",
    r"name its parts, or use --labels auto": "choose another way to find its parts",
    r"write \.ply or \.glb": "download PLY or GLB",
    r"add --solid": "tick Solid",
    r"pass --up": "choose Up",
    r"--up\b": "Up",
    r"--front\b": "Front",
    r"--object\b": "Object",
}


def in_page_terms(message: str) -> str:
    for flag, control in _CONTROLS.items():
        message = re.sub(rf"(?<![^\s(]){flag}", control, message)
    return message


def explained(error: Exception) -> str:
    if isinstance(error, InputError):
        return printable(in_page_terms(str(error)))
    if isinstance(error, OSError) and error.strerror:
        return printable(f"{error.filename or 'the disk'}: {error.strerror.lower()}")
    return printable(f"{type(error).__name__}: {error}. The terminal has the details")
