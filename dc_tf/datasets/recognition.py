"""Training data for the recogniser: clouds of the categories' shapes and of strangers, in many poses."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from dc_tf.categories import CATEGORIES
from dc_tf.datasets.sketches import sketch
from dc_tf.datasets.sketches.forms import block
from dc_tf.datasets.sketches.members import flat_stool
from dc_tf.geometry import views
from dc_tf.geometry.frames import POSES
from dc_tf.geometry.patches import box_around, face_normals, norm, scatter, share_out

Rng = np.random.Generator
NAMES = tuple(CATEGORIES)

_MOST_VARIED = ("chair", "lamp", "table")
_FLAT_STOOLS = 0.015  # Of the draws.
_YAWS = np.array([pose.rotation for pose in POSES if pose.up == "+y"], np.float32)
# Each shape is seen upright, and in one pose from each of these.
_RIVALS = [[pose for pose in POSES[1:] if pose.up[1] in axes] for axes in ("y", "xz")]
_NOISE = np.random.default_rng(0).standard_normal((64, 3, views.POINTS), np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Example:
    points: np.ndarray  # float32 [3, POINTS]: upright, centred, 1 long and in no order.
    category: str | None
    parts: np.ndarray | None = None  # [POINTS], from 1.

    @classmethod
    def of(
        cls, points: np.ndarray, category: str | None, rng: Rng, parts: np.ndarray | None = None
    ) -> "Example":
        """From any number of points [N, 3]."""
        some = np.resize(rng.permutation(len(points)), views.POINTS)
        low, high = box_around(points := points[some])
        points = np.ascontiguousarray(((points - (low + high) / 2) / max(high - low)).T, np.float32)
        return cls(points, category, None if parts is None else parts[some])

    @classmethod
    def of_triangles(cls, triangles: np.ndarray, category: str | None, rng: Rng) -> "Example":
        return cls.of(_surface(triangles, 2 * views.POINTS), category, rng)


@dataclasses.dataclass(frozen=True, eq=False)
class Pool:
    """Examples, and how often each is drawn."""

    examples: Sequence[Example]
    bounds: np.ndarray  # Their running shares, up to 1.

    @classmethod
    def of(cls, groups: Sequence[tuple[Sequence[Example], float]]) -> "Pool":
        """From groups, each with its share."""
        shares = np.concatenate([np.full(len(some), share / max(len(some), 1)) for some, share in groups])
        return cls([example for some, _ in groups for example in some], shares.cumsum() / shares.sum())

    def draw(self, count: int, rng: Rng) -> list[Example]:
        return [self.examples[index] for index in np.searchsorted(self.bounds[:-1], rng.random(count))]


def training_pool(benchmark: Sequence[Example], real: Sequence[Example], made: int, rng: Rng) -> Pool:
    """The benchmark's shapes, artists' own, and so many sketches with twice as many made from all those.

    A category's share grows with the root of its size, so that the small ones are learned too.
    """
    kinds = [[example for example in benchmark if example.category == name] for name in NAMES]
    roots = np.sqrt([len(kind) for kind in kinds]) * [1 + 0.6 * (name in _MOST_VARIED) for name in NAMES]
    members = Pool.of(list(zip(kinds, roots, strict=True)))
    sketches = [Example.of_triangles(*sketch(rng), rng) for _ in range(made)]
    strangers = [example for example in real if example.category is None]
    chairs = Pool.of([(kinds[NAMES.index("chair")], 1)]).draw(made // 10, rng)
    anything, outsiders = Pool.of([(benchmark, 1), (strangers, 1)]), Pool.of([(strangers, 1)])
    kin = dict(zip(NAMES, kinds, strict=True))
    mixes = [_mixed(example, kin[example.category or ""], rng) for example in members.draw(made, rng)]
    return Pool.of(
        [
            *zip(kinds, 0.42 * roots / roots.sum(), strict=True),
            (mixes, 0.2),
            ([example for example in real if example.category], 0.025),
            (strangers, 0.08),
            ([_grafted(outsiders.draw(2, rng), rng) for _ in range(made // 4)], 0.04),
            (sketches, 0.27),
            ([seat for chair in chairs for seat in _backless(chair, rng)], 0.009),
            ([_widened(chair, rng) for chair in chairs], 0.015),
            ([_stretched(chair, rng) for chair in chairs], 0.008),
            ([bit for whole in members.draw(made // 6, rng) for bit in _fragment(whole, rng)], 0.025),
            ([_staged(example, rng) for example in anything.draw(made // 6, rng)], 0.03),
            ([_pair(anything.draw(2, rng), rng) for _ in range(made // 6)], 0.027),
        ]
    )


def with_flat_stools(pool: Pool, made: int, rng: Rng) -> Pool:
    """Also seats in the very shape of tables: enough that a word from the user makes them chairs."""
    stools = [Example.of_triangles(np.concatenate(flat_stool(rng)), "chair", rng) for _ in range(made)]
    shares = np.r_[pool.bounds, 1 + np.linspace(0, _FLAT_STOOLS, made + 1)[1:]]
    return Pool([*pool.examples, *stools], shares / shares[-1])


def batch_of(examples: Sequence[Example], rng: Rng, varied: bool = True) -> dict[str, np.ndarray]:
    """Four views of each example: upright, in two wrong square poses, and askew.

    Returns:
      voxels: bool [B, 4, 16, 16, 16].
      sides: float32 [B, 4, 3].
      counts: float32 [B, 4], how many of a shape's poses each view stands for.
      category: int32 [B], its place in NAMES, or -1 for a stranger.
    """
    count, clouds = len(examples), np.stack([example.points for example in examples])
    category = np.array([NAMES.index(e.category) if e.category else -1 for e in examples], np.int32)
    clouds = _varied(clouds, category < 0, rng) if varied else clouds
    axes = np.where(rng.random((count, 1)) < 0.3, (0, 1, 0), rng.normal(size=(count, 3)))
    turns = axes * (rng.uniform(0.2, 0.9, count) * rng.choice([1, -1], count) / norm(axes))[:, None]
    askew = Rotation.from_rotvec(turns).as_matrix().astype(np.float32) @ clouds
    voxels, sides = views.boxed(np.r_[clouds, askew], rng.uniform(-0.4, 0.4, (2 * count, 3)))
    seen = [(voxels[:count], sides[:count])]
    for poses in _RIVALS:
        groups = zip(*(np.array_split(array, min(count, 8)) for array in seen[0]), strict=True)
        wrong = [views.turned(v, s, poses[rng.integers(len(poses))]) for v, s in groups]
        seen.append((np.concatenate([v for v, _ in wrong]), np.concatenate([s for _, s in wrong])))
    seen.append((voxels[count:], sides[count:]))
    return {
        "voxels": np.stack([v for v, _ in seen], axis=1),
        "sides": np.stack([s for _, s in seen], axis=1),
        "counts": np.tile(np.array([1, *map(len, _RIVALS), 2], np.float32), (count, 1)),
        "category": category,
    }


def _varied(clouds: np.ndarray, is_stranger: np.ndarray, rng: Rng) -> np.ndarray:
    """Clouds [B, 3, N] mirrored, bent, stretched and wobbled, and some as sparse, noisy or holed as scans."""
    count, boldness = len(clouds), 1 + is_stranger[:, None]  # Strangers are few, and stay strangers.

    def draws(spread: float, columns: int = 1) -> np.ndarray:
        return (rng.uniform(-spread, spread, (count, columns)) * boldness).astype(np.float32)

    x, y, z = clouds.swapaxes(0, 1)
    reach = np.abs(clouds[:, :, :200]).max(axis=2, keepdims=True) + 1e-3
    height, depth = y / reach[:, 1], z / reach[:, 2]
    taper = 1 + draws(0.1) * height
    x *= taper
    y *= 1 + draws(0.14) * height
    z *= taper + draws(0.1) * depth
    scales = np.exp(draws(0.18, 3)) * np.where(rng.random((count, 1)) < 0.5, (-1, 1, 1), 1)
    turns = Rotation.from_rotvec(rng.normal(0, 0.03, (count, 3)) * (rng.random((count, 1)) < 0.4)).as_matrix()
    yaws = _YAWS[rng.integers(4, size=count) * is_stranger]
    clouds = (turns @ yaws * scales[:, None]).astype(np.float32) @ clouds
    for cloud, (noisy, sparse, holed) in zip(clouds, rng.random((count, 3)), strict=True):
        if noisy < 0.3:
            cloud += _NOISE[rng.integers(len(_NOISE))] * np.float32(0.012 * rng.random())
        elif noisy < 0.38:  # As voxels.
            cloud[:] = (np.rint(cloud * 31 + rng.random()) + _NOISE[0].clip(-1.5, 1.5) / 4) / 31
        if sparse < 0.3:
            cloud[:, int(views.POINTS * 0.15 ** rng.random()) :] = cloud[:, :1]
        if holed < 0.1:
            gaps = np.abs(cloud - cloud[:, -1:]).sum(axis=0)
            cloud[:, gaps < rng.uniform(0.1, 0.3) * gaps.max()] = cloud[:, gaps.argmax(), None]
    return clouds


def _surface(triangles: np.ndarray, count: int) -> np.ndarray:
    counts = share_out(norm(face_normals(triangles)), count)
    return scatter(triangles[counts > 0], counts[counts > 0])[0]


def _backless(chair: Example, rng: Rng) -> Iterator[Example]:
    """A bench, a footstool or a stool, from a chair's seat and legs."""
    assert chair.parts is not None
    points, part_names = chair.points.T, CATEGORIES["chair"].part_names
    seat, legs = (chair.parts == part_names.index(name) + 1 for name in ("seat", "leg"))
    if seat.any() and legs.mean() > 0.15:
        kept = points[(seat | legs) & (points[:, 1] <= points[seat, 1].max())]
        width, height, depth = np.ptp(kept, axis=0)
        length, span, low, tall = rng.uniform((2.3, 1, 0.6, 1.1), (4, 1.4, 1.1, 2))
        wanted = ((length, 1, 1), (span, low, 1), (1, tall, 1))[rng.choice(3, p=(0.2, 0.3, 0.5))]
        yield Example.of(kept / (width, height, depth) * wanted, "chair", rng)


def _widened(chair: Example, rng: Rng) -> Example:
    """A sofa or a bench with a back. Its middle grows, and its arms stay as thin as they were."""
    points = chair.points.T.copy()
    inner = 0.55 * points[:, 0].max()
    points[:, 0] += points[:, 0].clip(-inner, inner) * rng.uniform(1, 4.5)
    return Example.of(points, "chair", rng)


def _stretched(chair: Example, rng: Rng) -> Example:
    """A chair far taller, lower, narrower or deeper than the benchmark's."""
    return Example.of(chair.points.T * np.exp(rng.uniform(-0.55, 0.55, 3)), "chair", rng)


def _mixed(example: Example, kin: Sequence[Example], rng: Rng) -> Example:
    """A shape with other shapes' parts in the boxes of its own, where they fit, and with other heights."""
    assert example.parts is not None
    points = example.points.T.copy()
    for part in rng.permutation(np.unique(example.parts))[:2]:
        donor, own = kin[int(rng.integers(len(kin)))], example.parts == part
        if len(given := donor.points.T[donor.parts == part]) > own.sum() / 3:
            (low, high), (start, end) = box_around(points[own]), box_around(given)
            scales = (high - low + 0.01) / (end - start + 0.01)
            if scales.max() < 2.2 * scales.min():
                points[own] = (np.resize(given, (own.sum(), 3)) - (start + end) / 2) * scales + (
                    low + high
                ) / 2
    if example.category == "lamp" and rng.random() < 0.1:  # Its flex trails along the floor.
        steps = rng.normal(rng.normal(0, 0.007, 3), 0.008, (50, 3)) * (1, 0, 1)
        points[:50] = points[points[:, 1].argmin()] + steps.cumsum(axis=0)
    return Example.of(
        _reproportioned(points, 0.4 if example.category in _MOST_VARIED else 0.2, rng), example.category, rng
    )


def _reproportioned(points: np.ndarray, spread: float, rng: Rng) -> np.ndarray:
    """Points [N, 3] with each quarter of their height stretched in its own way."""
    levels = np.linspace(points[:, 1].min(), points[:, 1].max(), 5)
    wanted = np.r_[0, np.cumsum(np.diff(levels) * np.exp(rng.normal(0, spread, 4)))]
    return np.c_[points[:, 0], np.interp(points[:, 1], levels, wanted), points[:, 2]]


def _grafted(things: Sequence[Example], rng: Rng) -> Example:
    """A new stranger: one up to some plane, and beyond it another."""
    axis = rng.choice([0, 1, 1, 2])
    a, b = things[0].points.T, things[1].points.T * np.exp(rng.uniform(-0.3, 0.3, 3))
    cut, join = np.quantile(a[:, axis], rng.uniform(0.4, 1)), np.quantile(b[:, axis], rng.uniform(0, 0.8))
    points = np.r_[a[a[:, axis] <= cut], b[b[:, axis] >= join] + np.eye(3)[axis] * (cut - join)]
    return Example.of(_reproportioned(points, 0.4, rng), None, rng)


def _fragment(whole: Example, rng: Rng) -> Iterator[Example]:
    """A shape without its largest part, which is a stranger. A chair without its back would be a stool."""
    assert whole.parts is not None
    is_chair = whole.category == "chair"
    kept = (
        whole.parts == rng.choice(whole.parts)
        if is_chair
        else whole.parts != np.bincount(whole.parts).argmax()
    )
    if 0.1 < kept.mean() < 0.6 and whole.category != "lamp":
        yield Example.of(whole.points.T[kept], None, rng)


def _staged(example: Example, rng: Rng) -> Example:
    """A shape on a floor, and perhaps before a wall or two. That is no shape of a category."""
    points, (width, depth) = example.points.T, np.exp(rng.uniform(0.1, 1.4)) * rng.uniform(1, 1.3, 2)
    x, z = rng.uniform(-0.4, 0.4, 2) * (width - 1, depth - 1)
    thickness, height = rng.choice([1e-3, rng.uniform(0.01, 0.1)]), rng.uniform(1.2, 2.2)
    foot, walls = np.array([x, points[:, 1].min() - thickness, z]), rng.choice(3, p=(0.7, 0.15, 0.15))
    plates = [
        block((width, thickness, depth), foot),
        block((width, height, 1e-3), foot - (0, 0, depth / 2)),
        block((1e-3, height, depth), foot - (width / 2, 0, 0)),
    ]
    scenery = _surface(np.concatenate(plates[: 1 + walls]), int(1000 * width * (depth + walls * height)))
    return Example.of(np.r_[points, scenery], None, rng)


def _pair(things: Sequence[Example], rng: Rng) -> Example:
    """Two things side by side, often alike. Strangers may also be stacked."""
    a, b = things[0], things[rng.random() >= 0.3]
    first = a.points.T
    second = Rotation.from_rotvec((0, rng.choice([0, rng.uniform(0, 7)]), 0)).apply(b.points.T)
    second *= 1 if b is a else rng.uniform(0.6, 1.2)
    second[:, 1] += first[:, 1].min() - second[:, 1].min()
    axis = rng.choice([0, 2] if a.category or b.category else [0, 1, 1])
    gap = rng.uniform(0.05, 0.4) * bool(a.category or b.category)
    second[:, axis] += first[:, axis].max() - second[:, axis].min() + gap
    return Example.of(np.r_[first, second], None, rng)
