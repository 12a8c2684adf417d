"""The paper's baselines (section 4.4.2), which segment with our U-Net, and two ablations of our method."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.config import LAYERS
from dc_tf.kernels import Tensor, volumes
from dc_tf.paper import model as paper
from dc_tf.paper.networks import Localiser
from dc_tf.paper.transformer import canonical_parts
from dc_tf.parts import blocks, boxes, fast_networks, layout
from dc_tf.parts.architecture import ArchitectureModel
from dc_tf.parts.interface import own_parts
from dc_tf.parts.network import DecomposerComposer

_PLACER = {"composer.localiser": "placer", "composer": "placer"}


def keeping(stages: Sequence[Any], terms: set[str], trains: Mapping[str, str]) -> list[Any]:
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

    def centred_parts(self, codes: Tensor) -> Tensor:
        return canonical_parts(ops.cast(self(codes) > 0.5, "float32"))[0] > 0.5

    def draw(self, codes: Tensor, mend: bool = True) -> tuple[Tensor, Tensor]:
        placed = self(codes)
        field = volumes.union(placed)
        return volumes.strongest_part(placed, field > 0.5), field


@keras.saving.register_keras_serializable("dc_tf")
class WithoutTransformer(DecomposerComposer):
    """Our method with the paper's "Composer without STN"."""

    composer_class = WholeComposer
    places_parts = morphs = False

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return keeping(stages, {"pi", "part", "segmentation", "cycle"}, {})

    def part_loss(self, codes: Tensor, stretched: Tensor, placed: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.composer.decode(codes)
        overlap = paper.overlap_loss(ops.sigmoid(logits), placed)
        return paper.part_reconstruction_loss(logits, placed) + overlap, None

    def cycle_loss(self, codes: Tensor, logits: Tensor, masks: Tensor) -> Tensor:
        """It has no part to follow by itself, so whole shapes go round, as in the paper."""
        mixed = volumes.union(self.composer(paper.mix(codes)))
        again = volumes.union(self.composer(paper.demix(self.decomposer(mixed, training=True))))
        return paper.cycle_consistency_loss(again, volumes.union(masks))


@keras.saving.register_keras_serializable("dc_tf")
class SegmentationTransformer(DecomposerComposer):
    """The segmenter's own voxels, placed by our localiser alone."""

    decodes = closes_gaps = False

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return keeping(stages, {"segmentation", "trans"}, {})

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        return super().fit_boxes(sources, solve)


@keras.saving.register_keras_serializable("dc_tf")
class SegmentationSTN(DecomposerComposer):
    """The paper's "Segmentation+STN": the segmenter's own voxels, placed by the paper's localiser.

    That sees the centred parts, and no code.
    """

    decodes = closes_gaps = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with self.building(self.takes):
            self.placer = Localiser(self.architecture.parts, LAYERS["quick"])

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return keeping(stages, {"segmentation", "trans"}, _PLACER)

    def refitting_loss(self, masks: Tensor, noise: Tensor) -> Tensor:
        parts, cubes, present = canonical_parts(masks)
        return paper.transformation_loss(self._parameters(parts), self.placer.form.of(cubes), present)

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        masks = own_parts(*(volumes.split_labels(s, len(sources), self.compute_dtype) for s in sources))
        own, transforms = (
            volumes.find_boxes(masks)[0],
            self.placer.form.transforms(self._parameters(canonical_parts(masks)[0])),
        )
        free = boxes.carried(own, boxes.cubes_around(own), boxes.placed_boxes(transforms, self.resolution))
        return own, free, boxes.snap(free, self.resolution)

    def _parameters(self, parts: Tensor) -> Tensor:
        return self.placer(parts, ops.zeros((ops.shape(parts)[0], LAYERS["quick"].code_size), "float32"))


@keras.saving.register_keras_serializable("dc_tf")
class ComplementMe(DecomposerComposer):
    """The paper's "ComplementMe": the segmenter's own voxels, moved but never scaled.

    The anchor goes first. For each further part, a network sees that part and the shape so far, both centred,
    and says where the part's centre goes. The original sees points, and this one voxels.
    """

    decodes = closes_gaps = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        a = self.architecture
        self.order = tuple(sorted(range(a.parts), key=lambda part: part != a.anchor))
        with self.building(self.takes):
            inputs = [keras.Input((a.resolution,) * 3, dtype=self.compute_dtype) for _ in range(2)]
            features = []
            for volume in inputs:
                fine = ops.relu(blocks.pointwise(blocks.fold(volume), 16))
                features.append(layers.Flatten()(blocks.residual(blocks.coarsen(fine, 32))))
            hidden = layers.Dense(128, "relu")(layers.Dense(128, "relu")(layers.Concatenate()(features)))
            self.placer = keras.Model(
                inputs, layers.Dense(3, kernel_initializer="zeros", dtype="float32")(hidden)
            )

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        return keeping(stages, {"segmentation", "trans"}, _PLACER)

    def refitting_loss(self, masks: Tensor, noise: Tensor) -> Tensor:
        """The squared error of each part's centre, given the true parts before it."""
        true, present = volumes.find_boxes(masks)
        parts = ops.unstack(masks, axis=1)
        error, so_far = 0.0, parts[self.order[0]]
        for part in self.order[1:]:
            miss = (self._centre(so_far, parts[part]) - ops.mean(true[:, part], axis=1)) / self.resolution
            error += ops.sum(ops.square(miss), axis=-1) * present[:, part]
            so_far += parts[part]
        return ops.mean(error)

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        masks = own_parts(*(volumes.split_labels(s, len(self.order), self.compute_dtype) for s in sources))
        own, present = volumes.find_boxes(masks)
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
        centres = [
            ops.mean(volumes.find_boxes(volume[:, None])[0][:, 0], axis=1) for volume in (so_far, part)
        ]
        centred = [
            self._shifted(v, self.resolution / 2 - c) for v, c in zip((so_far, part), centres, strict=True)
        ]
        return centres[0] + self.placer(centred) * self.resolution

    def _shifted(self, grids: Tensor, shifts: Tensor) -> Tensor:
        grid = np.array([[0], [self.resolution]], "float32")
        return self.composer.transformer(grids, boxes.placing(grid + shifts[:, None], self.resolution))


NETWORKS: dict[str, type[DecomposerComposer]] = {
    "full": DecomposerComposer,
    "without_transformer": WithoutTransformer,
    "segmentation_transformer": SegmentationTransformer,
    "segmentation_stn": SegmentationSTN,
    "complement_me": ComplementMe,
}
