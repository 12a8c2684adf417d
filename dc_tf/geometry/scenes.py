"""Finds the objects in a file, and what only surrounds them."""

from dc_tf.errors import InputError


class SeveralObjects(InputError):
    """A file holds more than one object. `objects` describes each in a line."""

    def __init__(self, message: str, objects: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.objects = objects
