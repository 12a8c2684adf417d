"""The benchmark's own metric."""

import numpy as np


def point_iou(found: np.ndarray, true: np.ndarray, parts: int) -> float:
    """One shape's mean IoU over its category's parts, for labels [N] from 1. A part in neither scores 1."""
    a, b = (labels == np.arange(1, parts + 1)[:, None] for labels in (found, true))
    either = (a | b).sum(axis=1)
    return float(np.where(either > 0, (a & b).sum(axis=1) / either.clip(1), 1).mean())
