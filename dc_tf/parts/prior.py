"""A prior over part codes, from which new parts are drawn.

Each part has a few dozen styles. A shape is drawn by picking the anchor's style, then each other part's style
(or its absence) as often as the two went together. A style is a low-rank Gaussian. Where parts are coded
apart, it is just a typical and clean member, because a mean of such codes blurs.
"""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.cluster import vq

from dc_tf.errors import InputError
from dc_tf.parts import layout

STYLES = 32
FACTORS = 4  # The directions in which each style varies.


class PartPrior(keras.layers.Layer):
    """Holds the prior with the model's weights. It is fitted after training, and works in NumPy."""

    def __init__(self, parts: int, channels: int, anchor: int, cells: int, exact: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.cells, self.exact, self.anchor = cells, exact, anchor
        rank = channels // parts if self.exact else channels  # A part's code uses its share of the channels.
        size = self.cells * rank + self.exact
        self.bases, self.styles, self.pairings = (
            self.add_weight(shape=shape, initializer="zeros", trainable=False)
            for shape in [
                (parts, rank, channels),
                (parts, STYLES, 1 + FACTORS, size),  # Each style's mean, then its factors.
                (
                    parts,
                    STYLES + 1,
                    STYLES + 1,
                ),  # Counts, by the anchor's style and the part's. Last: absent.
            ]
        )
        self.built = True

    @property
    def fitted(self) -> bool:
        return bool(ops.any(self.pairings > 0))

    @property
    def varies(self) -> bool:
        """Whether its styles are Gaussians."""
        return bool(ops.any(ops.not_equal(self.styles[:, :, 1:], 0)))

    def fit(
        self,
        codes: np.ndarray,
        present: np.ndarray,
        rng: np.random.Generator,
        flaws: np.ndarray | None = None,
    ) -> None:
        """Fits it to the codes [N,K,n] of shapes that have the parts marked in present [N,K].

        Given how flawed each part is [N,K], a style is one member: the best of its more typical third.
        """
        bases, styles, pairings = (np.zeros(v.shape, "float32") for v in self.weights)
        rank, channels = bases.shape[1:]
        for part in range(len(bases)):
            runs = codes[:, part, : self.cells * channels].reshape(-1, channels).astype("float64")
            bases[part] = np.linalg.eigh(runs.T @ runs)[1].T[::-1][:rank]
        self.bases.assign(bases)

        chosen = np.full(present.shape, STYLES)
        for part, has in enumerate(present.T):
            if not has.any():
                continue
            points = looks = self._reduce(codes[has, part], part)
            if flaws is not None:  # The anchor's style also tells whether a lamp has a base or a canopy.
                looks = np.hstack([self._looks(points), present[has] * (part == self.anchor)])
            chosen[has, part] = _cluster(looks, rng)
            for style in np.unique(chosen[has, part]):
                members, seen = (values[chosen[has, part] == style] for values in (points, looks))
                if flaws is not None:
                    typical = np.square(seen - seen.mean(axis=0)).sum(axis=1).argsort()[: len(seen) // 3 + 1]
                    own = flaws[has, part][chosen[has, part] == style]
                    styles[part, style, 0] = members[typical[own[typical].argmin()]]
                    continue
                _, spread, directions = np.linalg.svd(members - members.mean(axis=0), full_matrices=False)
                factors = (spread[:, None] * directions)[:FACTORS] / np.sqrt(len(members))
                styles[part, style, : 1 + len(factors)] = np.vstack([members.mean(axis=0), factors])
        np.add.at(pairings, (np.arange(len(bases)), chosen[:, [self.anchor]], chosen), 1)
        self.styles.assign(styles)
        self.pairings.assign(pairings)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The codes [count,K,n] of new shapes."""
        pairings = self._fitted_pairings()
        anchors = _draw(np.tile(pairings[self.anchor].sum(axis=1), (count, 1)), rng)
        styles = [_draw(counts[anchors], rng) for counts in pairings]
        return np.stack([self._vary(style, part, rng) for part, style in enumerate(styles)], axis=1)

    def redraw(self, codes: np.ndarray, part: int, rng: np.random.Generator) -> np.ndarray:
        """New codes [B,n] for one part of shapes [B,K,n], in styles that suit their anchors."""
        pairings = self._fitted_pairings()
        if not pairings[part, :, :STYLES].any():
            raise InputError("no training shape had that part, so the model cannot draw one")
        means = ops.convert_to_numpy(self.styles)[self.anchor, :, 0]
        anchors = vq.vq(self._reduce(codes[:, self.anchor], self.anchor), means)[0]
        counts = pairings[part, :, :STYLES]
        suited = counts[anchors] * (part != self.anchor) + counts.sum(axis=0) / counts.sum()
        return self._vary(_draw(suited, rng), part, rng)

    def _looks(self, points: np.ndarray) -> np.ndarray:
        """Reduced codes, scaled so that a part's form and its place count alike."""
        halves = points[:, : -self.exact], points[:, -self.exact :][:, : layout.BOXES]
        return np.hstack([half / np.sqrt(half.var(axis=0).sum() + 1e-9) for half in halves])

    def _fitted_pairings(self) -> np.ndarray:
        if not self.fitted:
            raise InputError("this model has no prior yet: it is fitted when a training run ends")
        return ops.convert_to_numpy(self.pairings)

    def _reduce(self, codes: np.ndarray, part: int) -> np.ndarray:
        """A part's codes [N,n] without the directions that belong to other parts."""
        basis = ops.convert_to_numpy(self.bases)[part]
        split = self.cells * basis.shape[1]
        cells = codes[:, :split].reshape(len(codes), self.cells, -1) @ basis.T
        return np.hstack(
            [cells.reshape(len(codes), -1), codes[:, split + part * self.exact :][:, : self.exact]]
        )

    def _vary(self, styles: np.ndarray, part: int, rng: np.random.Generator) -> np.ndarray:
        """Draws a code [N,n] from each of a part's styles [N]."""
        bases = ops.convert_to_numpy(self.bases)
        table = np.pad(ops.convert_to_numpy(self.styles)[part], [(0, 1), (0, 0), (0, 0)])[styles]
        amounts = np.clip(rng.normal(size=(len(styles), FACTORS, 1)), -1.5, 1.5)
        points = table[:, 0] + (amounts * table[:, 1:]).sum(axis=1)
        split = self.cells * bases.shape[1]
        cells = points[:, :split].reshape(len(points), self.cells, -1) @ bases[part]
        exact = np.kron(np.eye(len(bases))[part], points[:, split:])
        return np.hstack([cells.reshape(len(points), -1), exact]).astype("float32")


def _cluster(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each point's style, by k-means from centres picked among the points."""
    distinct = np.array(list({point.tobytes(): point for point in points}.values()))
    centres = rng.choice(distinct, min(STYLES, max(len(distinct) // 3, 1)), replace=False)
    return vq.vq(points, vq.kmeans(points, centres, thresh=1e-3)[0])[0]


def _draw(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column of each row, in proportion to its count."""
    totals = np.cumsum(counts, axis=1)
    return (totals <= rng.random((len(counts), 1)) * totals[:, -1:]).sum(axis=1)
