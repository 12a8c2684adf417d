"""Gives some of a shape's geometry to another part. Points are in the project's frame."""

from collections.abc import Sequence

import numpy as np

from dc_tf.errors import InputError
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import parted, sawn
from dc_tf.fitting.skins import Skin
from dc_tf.geometry.doubling import bodies
from dc_tf.geometry.patches import Parts, Patch, join, norm


def with_component(parts: Parts, point: Sequence[float], into: str) -> Parts:
    """The connected surface nearest to the point, as far as its part goes. A cloud counts as one."""
    place = _vector("the point", point)[None]
    skins = {name: Skin.of(patches) for name, patches in parts.items()}
    name = min(skins, key=lambda name: float(skins[name].nearest_triangle(place[0])[1]))
    vertices, faces = join(parts[name])
    triangle = skins[name].nearest_triangle(place[0])[0]
    if triangle < len(faces):
        body = bodies(vertices, faces)
        staying, going = parted(parts[name], body == body[triangle])
    else:
        staying, going = ([p for p in parts[name] if (p.faces is None) == way] for way in (False, True))
    return _handed_over(parts, name, staying, going, into)


def with_cut(parts: Parts, name: str, point: Sequence[float], normal: Sequence[float], into: str) -> Parts:
    """What a part has on the normal's side of a plane."""
    way = _vector("the normal", normal)
    if not norm(way):
        raise InputError("a plane's normal cannot be zero")
    way = way / norm(way)
    staying, going = sawn(parts[name], Plane(way, float(way @ _vector("the point", point))))
    if not going:
        raise InputError(f"none of the {name} lies on that side of the plane")
    return _handed_over(parts, name, staying, going, into)


def _handed_over(parts: Parts, name: str, staying: list[Patch], going: list[Patch], into: str) -> Parts:
    changed = {**parts, name: staying}
    changed[into] = [*changed.get(into, ()), *going]
    return {name: patches for name, patches in changed.items() if patches}


def _vector(what: str, values: Sequence[float]) -> np.ndarray:
    vector = np.array(values, float)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{what} must be three finite numbers, not {values}")
    return vector
