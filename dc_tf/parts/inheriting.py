"""Starting a network from a trained one, whose parts may differ in name and number.

Most weights know nothing of parts, and are copied. The others have a block for each part, and a new part
takes the block of the old part that is most like it.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from dc_tf.parts.network import DecomposerComposer

_MAY_DIFFER = {
    *("name", "dtype", "trainable", "parts", "part_names", "category"),
    *("anchor", "threshold", "tidy", "fillets", "segmenter_width"),
}


def misfit(network: Any, source: Any) -> str | None:
    """Why a network cannot start from `source`, if it cannot."""
    if type(network) is not type(source):
        return f"it is a {type(source).__name__}, and these settings make a {type(network).__name__}"
    ours, theirs = (json.loads(json.dumps(each.get_config())) for each in (network, source))
    for name in sorted(ours.keys() - _MAY_DIFFER):
        if ours[name] != theirs[name]:
            return f"its {name} is {theirs[name]}, and here it is {ours[name]}"
    return None


def overlaps(source: Any, shapes: np.ndarray, count: int) -> np.ndarray:
    """[count, K]: how many voxels of each part of label grids `source` gives to each of its own parts."""
    theirs = ops.convert_to_numpy(source.segment((shapes > 0).astype("float32")))
    table = np.zeros((count + 1, len(source.part_names) + 1))
    np.add.at(table, (shapes[shapes > 0], theirs[shapes > 0]), 1)
    return table[1:, 1:]


def forebears(part_names: Sequence[str], source: Any, shapes: np.ndarray) -> list[int]:
    """For each part, the source's of that name, or else the one that the source takes it for."""
    names = source.part_names
    if set(part_names) <= set(names):
        return list(map(names.index, part_names))
    likeliest = overlaps(source, shapes, len(part_names)).argmax(axis=1).tolist()
    return [names.index(name) if name in names else k for name, k in zip(part_names, likeliest, strict=True)]


def inherit(network: Any, source: Any, chosen: Sequence[int], with_pose_finder: bool) -> None:
    """Gives a new network the weights of `source`. Its part k starts as the source's part `chosen[k]`.

    A segmenter of another width starts from nothing, and so does a pose finder where the source has none.
    """
    with_pose_finder &= bool(np.any(source.pose_finder.logits.kernel))
    fitted_later = [*network.prior.weights, *([] if with_pose_finder else network.pose_finder.weights)]
    is_ours, is_same = (
        isinstance(network, DecomposerComposer),
        list(chosen) == list(range(len(source.part_names))),
    )
    if is_ours:
        fitted_later.append(network.decomposer.least_shares)
        if network.architecture.segmenter_channels != source.architecture.segmenter_channels:
            fitted_later += network.decomposer.segmenter.weights
    if is_ours and not is_same:
        fitted_later += [*network.decomposer.encoder.mixer.weights, *network.decomposer.projections.weights]
    kept = set(map(id, fitted_later))

    # An axis is about parts if it is longer in a network that has more of them.
    other = network
    if len(chosen) == len(source.part_names) and not is_same:
        other = type(network).from_config(
            network.get_config() | {"part_names": [*network.part_names, "more"]}
        )
    more = len(other.part_names) - len(source.part_names)
    for weight, old, sized in zip(network.weights, source.weights, other.weights, strict=True):
        if id(weight) not in kept:
            values = old.numpy()
            for axis in np.flatnonzero(np.subtract(sized.shape, old.shape)):
                block = (sized.shape[axis] - old.shape[axis]) // more
                blocks = np.add.outer(np.multiply(chosen, block), np.arange(block)).ravel()
                values = values.take(np.r_[blocks, block * len(source.part_names) : old.shape[axis]], axis)
            weight.assign(values)
    if is_ours and not is_same:
        _join_coders(network, source, chosen)


def _join_coders(network: DecomposerComposer, source: DecomposerComposer, chosen: Sequence[int]) -> None:
    """Lets the decoder read each part's encoding as the source's did, though the code between them is new."""

    def first_kernel(each: DecomposerComposer) -> Any:
        return each.composer.part_decoder.decoder.weights[0]

    def into_code(each: DecomposerComposer) -> np.ndarray:
        """[K, c, K c]: from each part's encoding to its own code."""
        projections = each.decomposer.projections.matrices.numpy()
        mixing = each.decomposer.encoder.mixer.kernel.numpy()
        return mixing.reshape(len(projections), -1, len(mixing)) @ projections.swapaxes(1, 2)

    read = into_code(source)[list(chosen)] @ first_kernel(source).numpy()
    first_kernel(network).assign(np.linalg.solve(np.concatenate(into_code(network)), np.concatenate(read)))
