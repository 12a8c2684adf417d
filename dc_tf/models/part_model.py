"""A trained model, for grids that are already in the project's frame. Arrays go in and come out."""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry import parts
from dc_tf.geometry.judges import Judge, OwnJudge
from dc_tf.geometry.proportions import reproportioned
from dc_tf.models import onnx_graphs, recognising
from dc_tf.models.onnx_graphs import Facts, Graph

if TYPE_CHECKING:
    from dc_tf.kernels.graphs import Graphs
    from dc_tf.parts.interface import PartNetwork

CHUNK_VOXELS = 16 * 32**3  # So many go through the network together, however many shapes there are.
_FEW = 8  # Shapes. More are segmented by TensorFlow, which has every core or a GPU.
_BLENDS = 64  # Pairs whose decoded parts are held at once.
_VARIATION = 0.3  # Of a sample's proportions, beside 1 for a shape in training.
_DRAWS = 6  # From the prior, for each that is kept.


class PartModel:
    """Takes shapes apart and builds new ones. Grids are [B,R,R,R], and codes [B,K,n].

    Example:
        >>> import dc_tf
        >>> from dc_tf.geometry.chairs import chairs
        >>> model = dc_tf.load("chair")
        >>> codes = model.decompose(chairs(2, seed=0) > 0)
        >>> codes[0, model.part_index("leg")] = codes[1, model.part_index("leg")]
        >>> model.compose(codes).shape
        (2, 32, 32, 32)
    """

    def __init__(
        self,
        network: "PartNetwork | Callable[[], PartNetwork]",
        facts: Facts | None = None,
        exported: Mapping[str, Graph] | None = None,
        shares: bool = False,
    ) -> None:
        """Takes a network; or else a function that loads it, with its facts and its ONNX graphs.

        Nothing else holds a network that it loads, which is quicker to run for that.
        A model that `shares` poses and labels users' shapes with the networks of all sixteen categories.
        """
        self.shares = shares
        source: Any = network
        self._loaded: PartNetwork | None = None if facts else source
        self._load: Callable[[], PartNetwork] | None = source if facts else None
        self._loading = threading.Lock()
        self._is_own, self._is_lent = facts is not None, False  # Of the network.
        self._facts, self._exported = facts or Facts.of(source.facts()), exported or {}
        self.part_names, self.category = self._facts.part_names, self._facts.category
        self.resolution, self.code_size = self._facts.resolution, self._facts.code_size
        self.geometry_size = self._facts.geometry_size

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets its graphs, and so needs neither TensorFlow nor the cache."""
        if self.needs_tensorflow:
            return PartModel, (self._network,)
        return PartModel, (
            self._load,
            self._facts,
            {name: Graph(g.data) for name, g in self._exported.items()},
            self.shares,
        )

    @property
    def network(self) -> "PartNetwork":
        """The Keras model. Whoever has it may change its weights, so from now on it answers every call."""
        self._exported, self._is_lent = {}, True
        return self._network

    @property
    def needs_tensorflow(self) -> bool:
        """Whether even labelling a shape does."""
        return not self.shares and len(self._exported) < 2

    @property
    def can_sample(self) -> bool:
        """Whether it has a prior, which is fitted when training ends."""
        return self._facts.shapes_seen > 0

    @functools.cached_property
    def judge(self) -> Judge:
        """What poses users' shapes for it, in dc_tf.geometry.scenes."""
        if self.shares:
            return recognising.judge_for(self.category)
        return OwnJudge(self._pose_logits, self.category, self._facts.shapes_seen)

    def part_index(self, name: str) -> int:
        """A part's place in `part_names`. Its label is one more. Letter case is ignored."""
        for names in (self.part_names, [known.casefold() for known in self.part_names]):
            for spelling in (name, str(name).strip().casefold()):
                if spelling in names:
                    return list(names).index(spelling)
        raise InputError(f"unknown part {name!r}; this model's parts are {', '.join(self.part_names)}")

    def decompose(self, grids: np.ndarray) -> np.ndarray:
        """One code for each part. Their sum is the shape's code, and an absent part's is zero."""
        return self.run(self._network.decompose, self._grids(grids))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        """`decompose` for shapes that are already labelled, by `cut` or by you.

        A model of the paper's method codes whole shapes, and so finds its own parts all the same.
        """
        labels, count = np.asarray(labels), len(self.part_names)
        self._grids(labels)
        if labels.dtype.kind not in "ui" or labels.min() < 0 or labels.max() > count:
            raise InputError(f"labels must be whole numbers from 0 to {count}")
        return self.run(self._network.encode, labels.astype("uint8"))

    def draw(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`compose`, and the decoder's probability [B,R,R,R] that each voxel is filled."""
        return self.run(self._network.draw, self._codes(codes))

    def compose(self, codes: np.ndarray) -> np.ndarray:
        """Labels decoded from the codes alone. The parts may come from different shapes."""
        return self.run(self._network.compose, self._codes(codes))

    def split_codes(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the learned numbers of codes [...,n], and of the exact positions that follow them."""
        return codes[..., : self.geometry_size], codes[..., self.geometry_size :]

    def segment(self, grids: np.ndarray) -> np.ndarray:
        """Labels on the grids' own voxels."""
        if len(grids := self._grids(grids)) <= _FEW and (graph := self._exported.get("segment")):
            return graph(voxels=grids)["labels"]
        return self.run(self._network.segment, grids)

    def part_probabilities(self, grids: np.ndarray) -> np.ndarray:
        """Each part's probability [B,R,R,R,K]. They mean something on filled voxels only."""
        if len(grids := self._grids(grids)) <= _FEW and (graph := self._exported.get("segment")):
            return graph(voxels=grids)["probabilities"]
        return self.run(self._probabilities, grids)

    def cut(self, grids: np.ndarray) -> np.ndarray:
        """`segment`, with each part's strays given to their neighbours, so that they move with those."""
        return np.stack([parts.relabel_strays(labels) for labels in self.segment(grids)])

    def mix(self, sources: Mapping[str, np.ndarray]) -> np.ndarray:
        """Labels made of each named part's own voxels from its grids, refitted. Other parts are absent."""
        return self.assemble(self._cut_each(sources))

    def assemble(self, sources: Mapping[str, np.ndarray]) -> np.ndarray:
        """`mix` for shapes that are already labelled, by `cut` or by you."""
        labels = self._by_index(sources)
        own, _, fitted = self._fit(labels)
        anchor = self._network.anchor
        mixed = np.zeros_like(next(iter(labels.values())))
        for part in sorted(labels, key=lambda part: part != anchor):  # The anchor gives way to the others.
            for index, mask in enumerate(labels[part] == part + 1):
                moved = parts.move_box(mask, own[index, part], fitted[index, part], self.resolution)
                mixed[index, moved] = part + 1
        if self._network.closes_gaps:
            first, *others = labels.values()
            for shape in np.flatnonzero(sum((other != first).any(axis=(1, 2, 3)) for other in others)):
                mixed[shape] = parts.draw_together(mixed[shape])
        return mixed

    def fit_parts(self, sources: Mapping[str, np.ndarray]) -> np.ndarray:
        """The axis-aligned transforms [B,K,3,4] that move each named part from its grids into one shape.

        They move points forwards, in the project's units, and the shape may leave the cube.
        """
        return self.fit_labelled(self._cut_each(sources))

    def fit_labelled(self, sources: Mapping[str, np.ndarray]) -> np.ndarray:
        """`fit_parts` for shapes that are already labelled."""
        labels = self._by_index(sources)
        own, free, _ = (box / self.resolution - 0.5 for box in self._fit(labels))
        scale = (
            np.maximum(np.diff(free, axis=2)[:, :, 0], 0.25 / self.resolution) / np.diff(own, axis=2)[:, :, 0]
        )
        shift = free.mean(axis=2) - scale * own.mean(axis=2)
        return np.concatenate([scale[..., None] * np.eye(3), shift[..., None]], axis=-1)

    def interpolate(self, a: np.ndarray, b: np.ndarray, steps: int, part: str | None = None) -> np.ndarray:
        """Codes [steps,K,n] on the way from codes a [K,n] to b, or with only one part moving towards b."""
        if steps < 2:
            raise InputError(f"an interpolation needs at least 2 steps, not {steps}")
        a, b = (self._codes(np.asarray(codes)[None]) for codes in (a, b))
        if part is not None:
            b = np.where((np.arange(len(self.part_names)) == self.part_index(part))[:, None], b, a)
        return self._blend(a, b, np.linspace(0, 1, steps, dtype="float32")[None])[0]

    def blend(self, a: np.ndarray, b: np.ndarray, share: float | np.ndarray = 0.5) -> np.ndarray:
        """The codes [B,K,n] that share of the way from each of codes a to b. Parts that differ morph.

        A model of the paper's method gives the weighted mean of the codes.
        """
        a, b, shares = self._codes(a), self._codes(b), np.asarray(share, "float32")
        if len(a) != len(b) or shares.shape not in ((), (len(a),)) or not np.all(np.abs(shares - 0.5) <= 0.5):
            raise InputError(
                "a blend takes as many codes at both ends, and a share from 0 to 1 or one for each"
            )
        shares = np.broadcast_to(shares, len(a))[:, None]
        chunks = (slice(start, start + _BLENDS) for start in range(0, len(a), _BLENDS))
        return np.concatenate([self._blend(a[some], b[some], shares[some])[:, 0] for some in chunks])

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """The codes of new shapes, drawn from the model's prior."""
        if count < 1:
            raise InputError(f"the count must be at least 1, not {count}")
        prior, rng = self._network.prior, np.random.default_rng(seed)
        if prior.varies:
            return self._surest(prior.sample(count * _DRAWS, rng), slice(None))
        return self._varied(prior.sample(count, rng), rng)

    def redraw(self, codes: np.ndarray, part: str, seed: int = 0) -> np.ndarray:
        """The codes with one part drawn anew from the prior, whether or not the shapes had it."""
        prior, rng, index = self._network.prior, np.random.default_rng(seed), self.part_index(part)
        codes = np.repeat(self._codes(codes), _DRAWS if prior.varies else 1, axis=0)
        codes[:, index] = prior.redraw(codes, index, rng)
        if prior.varies:
            return self._surest(codes, slice(index, index + 1))
        varied = self._varied(codes, rng)[:, index]
        codes[:, index] = np.where(varied.any(axis=1, keepdims=True), varied, codes[:, index])
        return codes

    def run(self, function: Callable[..., Any], *arrays: Any, chunk: int = 0) -> Any:
        """Calls a function of tensors on arrays, in chunks, as a graph traced once for any batch size."""
        if self._is_lent:
            self._graphs.refresh()
        return self._graphs.run(function, chunk or max(CHUNK_VOXELS // self.resolution**3, 1), *arrays)

    def _blend(self, a: np.ndarray, b: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Codes [B,S,K,n] at shares [B,S]."""
        if not self._network.morphs:
            return (1 - shares[..., None, None]) * a[:, None] + shares[..., None, None] * b[:, None]
        from dc_tf.parts.blending import blended

        return blended(self._network, self.run, a, b, shares)

    def _varied(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Gives shapes of typical parts proportions of their own. Slices move whole, so nothing blurs."""
        shapes = [reproportioned(s, rng, _VARIATION) if s.any() else s for s in self.draw(codes)[0]]
        return self.encode(np.stack(shapes))

    def _surest(self, codes: np.ndarray, drawn: slice) -> np.ndarray:
        """Of each run of draws, the one whose least sure drawn part is surest. An unsure part is ragged.

        Only those with the same parts as the first compete, or a part that is hard to draw would get rare.
        """
        sureness = self.run(self._network.sureness, codes)[:, drawn].min(axis=1).reshape(-1, _DRAWS)
        present = codes.any(axis=2).reshape(len(sureness), _DRAWS, -1)
        is_rival = (present == present[:, :1]).all(axis=2)
        return codes[np.arange(0, len(codes), _DRAWS) + np.where(is_rival, sureness, -1).argmax(axis=1)]

    @property
    def _network(self) -> "PartNetwork":
        with self._loading:
            if self._loaded is None and self._load:
                self._loaded = self._load()
        return cast("PartNetwork", self._loaded)

    @functools.cached_property
    def _graphs(self) -> "Graphs":
        from dc_tf.kernels.graphs import Graphs

        return Graphs(self._network.weights if self._is_own else ())

    def _probabilities(self, voxels: Any) -> Any:
        return onnx_graphs.segment(self._network, voxels)["probabilities"]

    def _pose_logits(self, views: np.ndarray) -> np.ndarray:
        if graph := self._exported.get("pose"):
            return graph(voxels=views)["logits"]
        return self.run(self._network.pose_finder, views, chunk=len(views))

    def _cut_each(self, sources: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Cuts each source once, however many parts it gives."""
        distinct = {id(grids): grids for grids in sources.values()}
        labels = {key: self.cut(grids) for key, grids in distinct.items()}
        return {name: labels[id(grids)] for name, grids in sources.items()}

    def _by_index(self, sources: Mapping[str, np.ndarray]) -> dict[int, np.ndarray]:
        labels = {self.part_index(name): np.asarray(grids, "uint8") for name, grids in sources.items()}
        if not labels or len(labels) < len(sources):
            raise InputError(f"name each part at most once, and at least one of {', '.join(self.part_names)}")
        if len(counts := {len(self._grids(grids)) for grids in labels.values()}) > 1:
            raise InputError(f"every part needs the same number of grids, not {sorted(counts)}")
        return labels

    def _fit(self, labels: Mapping[int, np.ndarray]) -> tuple[np.ndarray, ...]:
        """Each part's own box, its box in the new shape, and that box on the grid: each [B,K,2,3]."""
        first = next(iter(labels.values()))
        sources = tuple(labels.get(part, np.zeros_like(first)) for part in range(len(self.part_names)))
        return self.run(self._network.fit_boxes, sources)

    def _grids(self, grids: np.ndarray) -> np.ndarray:
        grids, size = np.asarray(grids), self.resolution
        if grids.shape[1:] != (size,) * 3 or not len(grids):
            raise InputError(f"grids must be [batch, {size}, {size}, {size}], not {list(grids.shape)}")
        if grids.dtype.kind not in "buif" or (grids.dtype.kind == "f" and not np.isfinite(grids).all()):
            raise InputError("grids must hold booleans or finite numbers")
        return grids if grids.dtype == bool else grids > 0.5

    def _codes(self, codes: np.ndarray) -> np.ndarray:
        codes, shape = np.asarray(codes, "float32"), (len(self.part_names), self.code_size)
        if codes.shape[1:] != shape or not len(codes):
            raise InputError(f"codes must be [batch, {shape[0]}, {shape[1]}], not {list(codes.shape)}")
        if not np.abs(codes).max() < 1e9:  # The boxes of larger ones overflow.
            raise InputError("codes must be finite, and smaller than 1e9")
        return codes
