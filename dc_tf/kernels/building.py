"""The base of networks that are built as they are made, so that they can be stored before any call."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras

from dc_tf import hardware


class BuiltModel(keras.Model):
    """Keeps `trainable` and `dtype` through saving, as Keras's own layers do."""

    takes: tuple[int, ...]  # The shape of one input.

    @contextlib.contextmanager
    def building(self, takes: tuple[int, ...]) -> Iterator[None]:
        """Layers made in this block get the model's dtype policy, and are frozen if it is."""
        self.takes, self.built = takes, False
        with hardware.precision_scope(self.dtype_policy.name):
            yield
        for layer in self.layers:
            layer.trainable = self.trainable
        self.built = True

    def export(
        self, filepath: Any, format: str = "tf_saved_model", verbose: Any = None, **options: Any
    ) -> None:
        """Keras would ask for a call first, to learn the input's shape."""
        options.setdefault("input_signature", [keras.InputSpec("float32", (None, *self.takes))])
        super().export(filepath, format, verbose, **options)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
        }
