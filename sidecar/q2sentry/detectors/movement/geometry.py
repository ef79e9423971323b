"""The arithmetic that a fitted model needs. The estimators and the running judge share it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]


def squared_distances(queries: Floats, points: Floats) -> Floats:
    squared: Floats = (-2 * queries) @ points.T
    squared += np.einsum("ij,ij->i", points, points)
    squared += np.einsum("ij,ij->i", queries, queries)[:, None]
    return np.maximum(squared, 0, out=squared)


def gaussian_kernel(queries: Floats, centres: Floats, gamma: float) -> Floats:
    squared = squared_distances(queries, centres)
    squared *= -gamma
    return np.exp(squared, out=squared)


def extend_embedding(
    neighbours: Indices, distances: Floats, geodesics: Floats, mean_squares: Floats, axes: Floats
) -> Floats:
    """Places new points by their geodesics to the landmarks (de Silva and Tenenbaum, 2003).

    A new point reaches each landmark through the best of its neighbours among the training points.
    """
    paths = geodesics[neighbours[:, 0]] + distances[:, :1]
    for rank in range(1, neighbours.shape[1]):
        np.minimum(paths, geodesics[neighbours[:, rank]] + distances[:, rank, None], out=paths)
    return triangulate(paths, mean_squares, axes)


def triangulate(paths: Floats, mean_squares: Floats, axes: Floats) -> Floats:
    return -0.5 * (np.square(paths, dtype=np.float64) - mean_squares) @ axes
