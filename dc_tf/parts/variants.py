"""The paper's ablations and baselines that need a network of their own (section 4.4).

"Without the cycle loss" and "fixed projections" are settings of the full network, and naive placement
needs none. All of these use the fast networks.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.kernels import Tensor
from dc_tf.parts import blocks, boxes, fast_networks, layout, losses, mixing
from dc_tf.parts.architecture import ArchitectureModel
from dc_tf.parts.network import DecomposerComposer, Terms, own_parts


def _keeping(stages: Sequence[Any], terms: set[str], trains: Mapping[str, str]) -> list[Any]:
    """The stages with only these loss terms, and sub-layers renamed. One with no term left is dropped."""
    kept = [
        dataclasses.replace(
            stage,
            weights={name: weight for name, weight in stage.weights.items() if name in terms | {"pose"}},
            trains=tuple(trains.get(path, path) for path in stage.trains),
        )
        for stage in stages
    ]
    return [stage for stage in kept if stage.weights]


class WholeComposer(ArchitectureModel):
    """One decoder from the sum of the codes to the placed parts [B,K,R,R,R], by way of two dense layers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        a = self.architecture
        shape = (*fast_networks.CODE_GRID, a.parts * a.code_channels)
        cells = int(np.prod(shape))
        code = keras.Input((cells + a.parts * layout.SIZE,))
        joint = layers.Dense(fast_networks.CODE_CELLS * a.width)(layers.Dense(4 * a.width, "relu")(code))
        features = [ops.reshape(code[:, :cells], (-1, *shape)), ops.reshape(joint, (-1, *shape[:3], a.width))]
        decoder = fast_networks.volume_decoder(a.resolution, a.width, shape[3] + a.width, a.slim, a.parts)
        self.part_decoder = keras.Model(code, decoder(layers.Concatenate()(features)))
        self.built = True

    def call(self, codes: Tensor, training: bool = False) -> Tensor:
        return ops.sigmoid(self.decode(codes))

    def decode(self, codes: Tensor) -> Tensor:
        return self.part_decoder(ops.sum(codes, axis=1))

    def labels(self, codes: Tensor, **_: bool) -> Tensor:
        placed = self(codes)
        return boxes.strongest_part(placed, boxes.union(placed) > 0.5)


@keras.saving.register_keras_serializable("dc_tf")
class WithoutTransformer(DecomposerComposer):
    """The paper's "Composer without STN"."""

    composer_class = WholeComposer
    places_parts = False

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return _keeping(stages, {"pi", "part", "segmentation", "cycle"}, {})

    def part_terms(self, masks: Tensor, batch: Mapping[str, Tensor]) -> tuple[Terms, Tensor, Tensor]:
        codes, true = self.decomposer.encode_parts(masks)[0], ops.stop_gradient(masks)
        logits = self.composer.decode(codes)
        loss = losses.part_reconstruction_loss(logits, true) + losses.overlap_loss(ops.sigmoid(logits), true)
        return {"part": loss}, codes, None

    def cycle(self, codes: Tensor, parts: Tensor, training: bool) -> Tensor:
        mixed = boxes.union(self.composer(mixing.mix(codes)))
        return boxes.union(self.composer(mixing.demix(self.decomposer(mixed, training=training))))


@keras.saving.register_keras_serializable("dc_tf")
class SegmentationTransformer(DecomposerComposer):
    """The paper's "Segmentation+STN": the segmenter's own voxels, placed by the localiser alone."""

    decodes = False

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return _keeping(stages, {"segmentation", "trans"}, {})

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        return super().fit_boxes(sources, solve)


@keras.saving.register_keras_serializable("dc_tf")
class ComplementMe(DecomposerComposer):
    """The paper's "ComplementMe": the segmenter's own voxels, moved but never scaled.

    The anchor goes first. For each further part, a network sees that part and the shape so far, both centred,
    and says where the part's centre goes. The original sees points, and this one voxels.
    """

    decodes = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.built = False  # Keras takes no new layers once it is set.
        a = self.architecture
        self.order = tuple(sorted(range(a.parts), key=lambda part: part != a.anchor))
        volumes = [keras.Input((a.resolution,) * 3, dtype=self.compute_dtype) for _ in range(2)]
        features = []
        for volume in volumes:
            fine = ops.relu(blocks.pointwise(blocks.fold(volume), 16))
            features.append(layers.Flatten()(blocks.residual(blocks.coarsen(fine, 32))))
        hidden = layers.Dense(128, "relu")(layers.Dense(128, "relu")(layers.Concatenate()(features)))
        self.placer = keras.Model(
            volumes, layers.Dense(3, kernel_initializer="zeros", dtype="float32")(hidden)
        )
        self.built = True

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return _keeping(
            stages, {"segmentation", "trans"}, {"composer.localiser": "placer", "composer": "placer"}
        )

    def refitting_loss(self, masks: Tensor, noise: Tensor) -> Tensor:
        """The squared error of each part's centre, given the true parts before it."""
        true, present = boxes.find_boxes(masks)
        parts = ops.unstack(masks, axis=1)
        error, so_far = 0.0, parts[self.order[0]]
        for part in self.order[1:]:
            miss = (self._centre(so_far, parts[part]) - ops.mean(true[:, part], axis=1)) / self.resolution
            error += ops.sum(ops.square(miss), axis=-1) * present[:, part]
            so_far += parts[part]
        return ops.mean(error)

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        masks = own_parts(*(boxes.split_labels(s, len(self.order), self.compute_dtype) for s in sources))
        own, present = boxes.find_boxes(masks)
        parts, placed = ops.unstack(masks, axis=1), ops.unstack(own, axis=1)
        so_far = parts[self.order[0]]
        for part in self.order[1:]:
            shift = ops.round(self._centre(so_far, parts[part]) - ops.mean(placed[part], axis=1))
            placed[part] += shift[:, None]
            so_far = ops.maximum(so_far, self._shifted(parts[part], shift))
        free = ops.stack(placed, axis=1)
        whole = boxes.enclosing_box(free, present)
        scale = ops.minimum(self.resolution / ops.max(boxes.sides(whole), axis=-1), 1)[..., None, None]
        on_grid = (free - ops.mean(whole, axis=2, keepdims=True)) * scale + self.resolution / 2 + 1e-3
        return own, free, boxes.snap(on_grid, self.resolution)

    def _centre(self, so_far: Tensor, part: Tensor) -> Tensor:
        """Where the part's centre belongs [B,3], in the voxels of the shape so far."""
        centres = [ops.mean(boxes.find_boxes(volume[:, None])[0][:, 0], axis=1) for volume in (so_far, part)]
        centred = [
            self._shifted(v, self.resolution / 2 - c) for v, c in zip((so_far, part), centres, strict=True)
        ]
        return centres[0] + self.placer(centred) * self.resolution

    def _shifted(self, volumes: Tensor, shifts: Tensor) -> Tensor:
        grid = np.array([[0], [self.resolution]], "float32")
        return self.composer.transformer(volumes, boxes.placing(grid + shifts[:, None], self.resolution))


NETWORKS: dict[str, type[DecomposerComposer]] = {
    "full": DecomposerComposer,
    "without_transformer": WithoutTransformer,
    "segmentation_transformer": SegmentationTransformer,
    "complement_me": ComplementMe,
}
