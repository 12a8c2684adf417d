"""Multi-label graph cuts by α-expansion (Boykov, Veksler and Zabih, 2001), on SciPy's maximum flow.

The energy of a labelling is Potts's: the cost of each node's label, plus `weight` for each edge whose ends
differ. Costs are integers [N, K], edges are node pairs [E, 2], the weight is one integer or one for each
edge, and labels count from 0.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

Weight = int | np.ndarray


def energy(costs: np.ndarray, edges: np.ndarray, weight: Weight, labels: np.ndarray) -> int:
    cut = labels[edges[:, 0]] != labels[edges[:, 1]]
    return int(costs[np.arange(len(labels)), labels].sum()) + int((weight * cut).sum())


def smooth_labels(costs: np.ndarray, edges: np.ndarray, weight: Weight) -> np.ndarray:
    """Labels [N] that no expansion improves: the best for two labels, and within twice the best for more."""
    labels = costs.argmin(axis=1)
    lowest = energy(costs, edges, weight, labels)
    label_count = costs.shape[1]
    alpha, settled = 0, 0
    while settled < label_count:
        moved = expand(costs, edges, weight, labels, alpha)
        moved_energy = energy(costs, edges, weight, moved)
        if moved_energy < lowest:
            labels, lowest, settled = moved, moved_energy, 0
        alpha, settled = (alpha + 1) % label_count, settled + 1
    return labels


def expand(
    costs: np.ndarray, edges: np.ndarray, weight: Weight, labels: np.ndarray, alpha: int
) -> np.ndarray:
    """The best labelling in which every node keeps its label or takes `alpha`."""
    count = len(labels)
    price = costs[:, alpha].astype(np.int64) - costs[np.arange(count), labels]  # Of taking alpha.
    # A node whose price exceeds all that its edges could save never moves. That leaves a small graph.
    weight = np.broadcast_to(weight, len(edges))
    at_stake = np.bincount(edges.ravel(), weight.repeat(2), count).astype(np.int64)
    free = (labels != alpha) & (price <= at_stake)
    if not free.any():
        return labels
    price = np.maximum(price, -at_stake - 1)

    live = free[edges[:, 0]] | free[edges[:, 1]]
    ends, weight = edges[live], weight[live]
    first, second = np.where(free[ends[:, :1]], ends, ends[:, ::-1]).T  # The first end is free.
    differ = (labels[first] != labels[second]).astype(np.int64)
    np.add.at(price, first, weight * ((labels[second] != alpha) - differ))
    both = free[second]
    np.add.at(price, second[both], -weight[both])

    number = np.cumsum(free) - 1
    links = np.stack([number[first[both]], number[second[both]]])
    moved = labels.copy()
    moved[np.flatnonzero(free)[_minimum_cut(price[free], links, weight[both] * (2 - differ[both]))]] = alpha
    return moved


def _minimum_cut(price: np.ndarray, links: np.ndarray, capacities: np.ndarray) -> np.ndarray:
    """The x in {0, 1}ᴺ that minimises Σ price·x + Σ capacity·(1 - x[links[0]])·x[links[1]]."""
    count = len(price)
    source, sink, nodes = count, count + 1, np.arange(count)
    tails = np.concatenate([links[0], np.where(price > 0, source, nodes)])
    heads = np.concatenate([links[1], np.where(price > 0, nodes, sink)])
    capacities = np.concatenate([capacities, np.abs(price)])
    if capacities.sum() > np.iinfo(np.int32).max:  # SciPy would return a flow of 0 without a word.
        raise OverflowError("the graph's capacities do not fit in 32 bits: use a smaller weight")
    graph = sparse.csr_array((capacities.astype(np.int32), (tails, heads)), shape=(count + 2, count + 2))
    residual = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
    taken = np.ones(count + 2, bool)
    taken[csgraph.breadth_first_order(residual, source, return_predecessors=False)] = False
    return taken[:count]


def grid_edges(occupied: np.ndarray) -> np.ndarray:
    """Edges [E, 2] between occupied voxels that share a face, numbered in the order of `grid[occupied]`."""
    numbers = np.cumsum(occupied).reshape(occupied.shape) - 1
    edges = []
    for axis in range(occupied.ndim):
        filled, number = np.moveaxis(occupied, axis, 0), np.moveaxis(numbers, axis, 0)
        joined = filled[:-1] & filled[1:]
        edges.append(np.stack([number[:-1][joined], number[1:][joined]], axis=1))
    return np.concatenate(edges)
