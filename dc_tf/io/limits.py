"""How large a shape may be."""

from dc_tf.errors import InputError

LIMITS = {
    "bytes": 512 * 2**20,  # Of a file with those it refers to, and of an archive once unpacked.
    "triangles": 5_000_000,
    "vertices": 15_000_000,
    "points": 10_000_000,
    "lines": 60_000_000,  # Of a text file.
    "corners in a concave polygon": 20_000,  # Covering one can take quadratic time.
    "voxels": 512**3,
    "pieces": 20_000,
    "texture pixels": 4 * 8192**2,  # Of all textures together.
}


def check_limit(count: int, unit: str) -> None:
    """Refuses a count that is past its limit. Call it before making room for that many."""
    if count < 0:
        raise InputError(f"is damaged: it claims {count:,} {unit}")
    if count > LIMITS[unit]:
        raise InputError(f"is too large: {count:,} {unit}, and the limit is {LIMITS[unit]:,}")
