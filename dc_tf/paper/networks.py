"""The Decomposer (section 3.1) and the Composer (section 3.2).

B is the batch, K the number of parts, R the grid's side and n the size of a code. A canonical part is
centred, and scaled equally on all axes until it spans the grid. The paper leaves its layers to a supplement,
so they are plain data here: see `dc_tf.config.Layers`.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.config import Layers
from dc_tf.errors import InputError
from dc_tf.kernels import SYNCHRONIZED, Tensor, volumes
from dc_tf.kernels.building import BuiltModel
from dc_tf.paper.transformer import PARAMETERS, SpatialTransformer3D

_MOSTLY_EMPTY = keras.initializers.Constant(-2)


class Sized(BuiltModel):
    """What a Decomposer and a Composer must agree on. `sizes` is a name in `LAYERS`, or a `Layers`."""

    def __init__(
        self, parts: int = 4, resolution: int = 32, sizes: str | Layers | Mapping = "quick", **kwargs: Any
    ) -> None:
        volumes.check_sizes(parts, resolution)
        sizes = Layers.of(sizes)
        if resolution <= 2 * math.prod(stride for *_, stride in sizes.encoder):
            kwargs["dtype"] = "float32"  # On a grid of side 2, oneDNN's gradients can be NaN in bfloat16.
        super().__init__(**kwargs)
        self.parts, self.resolution, self.sizes = parts, resolution, sizes
        self.code_size, self.grid = self.sizes.code_size, (resolution,) * 3

    def get_config(self) -> dict[str, Any]:
        own = {"parts": self.parts, "resolution": self.resolution, "sizes": dataclasses.asdict(self.sizes)}
        return super().get_config() | own

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], self.parts, *self.grid)

    def stack(self, input_shape: tuple[int, ...], steps: list[keras.Layer]) -> keras.Sequential:
        return keras.Sequential([keras.Input(input_shape, dtype=self.compute_dtype), *steps])


@keras.saving.register_keras_serializable("dc_tf.paper")
class Decomposer(Sized):
    """An encoder and K projections: occupancy [B,R,R,R] -> part codes [B,K,n], whose sum is the shape's code.

    Args:
        learned_projections: False gives each part a fixed share of the code, as in the paper's ablation.

    Example:
        >>> Decomposer(parts=3)(np.zeros((2, 32, 32, 32), bool)).shape.as_list()
        [2, 3, 100]
    """

    def __init__(self, *args: Any, learned_projections: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with self.building(self.grid):
            steps = []
            for sizes in self.sizes.encoder:
                steps += _block(layers.Conv3D, *sizes, "same")
            steps += [layers.Flatten(), layers.Dense(self.code_size, dtype="float32")]
            self.encoder = self.stack((*self.grid, 1), steps)
            self.projections = Projections(self.parts, self.code_size, learned_projections)

    def call(self, voxels: Tensor, training: bool = False) -> Tensor:
        voxels = ops.cast(volumes.as_grids(voxels, self.resolution), self.compute_dtype)
        return self.projections(self.encoder(ops.expand_dims(voxels, -1), training=training))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], self.parts, self.code_size)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"learned_projections": self.projections.learned}


class Projections(keras.Layer):
    """The matrices P_1 to P_K of equation 1: a shape's code [B,n] -> its parts' codes [B,K,n].

    They start as a partition of the identity: a random one if they learn, and else K runs of coordinates.
    """

    def __init__(self, parts: int, size: int, learned: bool) -> None:
        super().__init__(dtype="float32")
        start = keras.initializers.Orthogonal() if learned else keras.initializers.Identity()
        self.learned, self.basis = learned, ops.convert_to_numpy(start((size, size), "float32"))
        self.matrices = self.add_weight((parts, size, size), "zeros", trainable=learned)
        self.matrices.assign(np.stack([rows.T @ rows for rows in np.array_split(self.basis, parts)]))
        self.built = True

    def call(self, code: Tensor) -> Tensor:
        return ops.einsum("kij,bj->bki", self.matrices, code)


@keras.saving.register_keras_serializable("dc_tf.paper")
class Composer(Sized):
    """A shared part decoder and a spatial transformer: codes [B,K,n] -> placed parts [B,K,R,R,R].

    Calling it gives probabilities, with gradients. A code of zeros is an absent part.

    Example:
        >>> Composer(parts=3)(np.ones((2, 3, 100), "float32")).shape.as_list()
        [2, 3, 32, 32, 32]
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with self.building((self.parts, self.code_size)):
            self.part_decoder = self.stack((self.code_size,), self.decoder_layers(outputs=1))
            self.localiser = Localiser(self.parts, self.sizes)
            self.transformer = SpatialTransformer3D(self.localiser.form.axis_aligned)

    def decoder_layers(self, outputs: int) -> list[keras.Layer]:
        """From a code to logits [outputs,R,R,R]. The last convolution gives each cell a patch of voxels."""
        sizes = self.sizes
        *hidden, (patch, *last) = sizes.decoder
        cells = self.resolution // patch
        start = (*(cells // math.prod(stride for *_, stride in sizes.decoder),) * 3, sizes.decoder_start)
        dense, *rest = _block(layers.Dense, math.prod(start), dropout=sizes.dropout)
        steps = [dense, layers.Reshape(start), *rest]
        for convolution in hidden:
            steps += _block(layers.Conv3DTranspose, *convolution, "same", dropout=sizes.dropout)
        return [
            *steps,
            layers.Conv3DTranspose(outputs * patch**3, *last, "same", bias_initializer=_MOSTLY_EMPTY),
            layers.Reshape((cells, cells, cells, outputs, patch, patch, patch)),
            layers.Permute((4, 1, 5, 2, 6, 3, 7)),
            layers.Reshape((outputs, *self.grid)),
        ]

    def call(self, codes: Tensor, training: bool = False) -> Tensor:
        parts = self.canonical(self.decode(codes, training), codes)
        return self.place(parts, self.locate(parts, codes, training))

    def decode(self, codes: Tensor, training: bool = False) -> Tensor:
        """The logits [B,K,R,R,R] of the canonical parts, each from its own code alone."""
        if tuple(codes.shape[1:]) != (self.parts, self.code_size):
            raise InputError(
                f"codes must be [batch, {self.parts}, {self.code_size}], not {list(codes.shape)}"
            )
        logits = self.part_decoder(ops.reshape(codes, (-1, self.code_size)), training=training)
        return ops.reshape(logits, (-1, self.parts, *self.grid))

    def canonical(self, logits: Tensor, codes: Tensor) -> Tensor:
        """The canonical parts' probabilities."""
        return volumes.probabilities(logits, ops.any(ops.not_equal(codes, 0), axis=-1))

    def locate(self, parts: Tensor, codes: Tensor, training: bool = False) -> Tensor:
        """The parameters [B,K,m] of each part's transform, from the parts and the sum of their codes."""
        return self.localiser(parts, ops.sum(codes, axis=1), training=training)

    def place(self, parts: Tensor, parameters: Tensor) -> Tensor:
        """Resamples each canonical part to its place in the shape."""
        transforms = ops.reshape(self.localiser.form.transforms(parameters), (-1, 3, 4))
        placed = self.transformer(ops.reshape(parts, (-1, *parts.shape[2:])), transforms)
        return ops.reshape(placed, (-1, *parts.shape[1:]))


class Localiser(keras.Layer):
    """The localisation network. It starts by leaving every part where it is, and works in float32."""

    def __init__(self, parts: int, sizes: Layers) -> None:
        super().__init__(autocast=False)
        self.parts, self.side, self.form = parts, sizes.localiser_side, PARAMETERS[sizes.transform]
        self.part_features = _perceptron(parts * self.side**3, sizes.part_features, sizes.localiser_dropout)
        self.code_features = _perceptron(sizes.code_size, sizes.code_features, sizes.localiser_dropout)
        joined = sizes.part_features[-1] + sizes.code_features[-1]
        self.joint_features = _perceptron(joined, sizes.joint_features, sizes.localiser_dropout)
        self.offsets = layers.Dense(parts * self.form.size, kernel_initializer="zeros", dtype="float32")
        self.offsets.build((None, sizes.joint_features[-1]))
        self.built = True

    def call(self, parts: Tensor, code: Tensor, training: bool = False) -> Tensor:
        # Adam moves all of a unit's weights together, which on unscaled voxels can switch it off for good.
        voxels = ops.reshape(volumes.pooled(parts, self.side), (-1, self.parts * self.side**3)) * (
            2 / self.side
        )
        features = [
            self.part_features(voxels, training=training),
            self.code_features(code, training=training),
        ]
        joint = self.joint_features(ops.concatenate(features, axis=1), training=training)
        return ops.reshape(self.offsets(joint), (-1, self.parts, self.form.size))


def _block(kind: type[keras.Layer], *sizes: Any, dropout: float = 0) -> list[keras.Layer]:
    """A layer with its ReLU, batch norm and dropout."""
    # Keras's momentum of 0.99 would leave the statistics hundreds of steps behind the weights.
    block = [
        kind(*sizes, activation="relu"),
        layers.BatchNormalization(momentum=0.9, synchronized=SYNCHRONIZED),
    ]
    return [*block, layers.Dropout(dropout)] if dropout else block


def _perceptron(inputs: int, widths: tuple[int, ...], dropout: float) -> keras.Sequential:
    steps = [keras.Input((inputs,), dtype="float32")]
    for width in widths:
        steps += [layers.Dense(width, "relu", dtype="float32"), layers.Dropout(dropout, dtype="float32")]
    return keras.Sequential(steps)
