"""The paper's experiments as tables of sources: entry [i, k] is the shape that result i takes part k from."""

import numpy as np


def reconstructions(count: int, parts: int) -> np.ndarray:
    """Every shape from its own parts."""
    return np.repeat(np.arange(count)[:, None], parts, axis=1)


def swaps(count: int, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Every shape with one random part from another."""
    sources = reconstructions(count, parts)
    sources[np.arange(count), rng.integers(parts, size=count)] = partners(count, rng)
    return sources


def mixes(count: int, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Every part used once, and the parts of a result all from different shapes, where there are enough."""
    ring = rng.permutation(count)
    return np.stack([np.roll(ring, -part) for part in range(parts)], axis=1)[np.argsort(ring)]


def partners(count: int, rng: np.random.Generator) -> np.ndarray:
    """Another shape for each."""
    return mixes(count, 2, rng)[:, 1]


def gather(codes: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The codes [N,K,n] that a table of sources names."""
    return codes[sources, np.arange(sources.shape[1])]


def in_place(labels: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The paper's naive placement: each part left where it was in its source."""
    mixed = np.zeros((len(sources), *labels.shape[1:]), "uint8")
    for number, column in enumerate(sources.T, start=1):
        mixed[labels[column] == number] = number
    return mixed
