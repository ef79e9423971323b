"""Landmark Isomap with an out-of-sample extension."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from q2sentry.detectors.movement.geometry import Floats, Indices, extend_embedding, triangulate

# A sparse graph takes a zero for no edge, which would cut identical points apart.
_SHORTEST_EDGE = 1e-150


class LandmarkIsomap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Embeds points so that distances along their neighbour graph are kept.

    Classical MDS places `n_landmarks` randomly chosen training points (all, for None); every other
    point, old or new, is triangulated from its geodesics to them. A graph that falls into pieces is
    joined by the shortest edges that connect it. Axes beyond the rank of the data are zero.
    With every point a landmark and a connected graph, it matches scikit-learn's `Isomap`.

    Fitted: `embedding_`, `landmarks_` (indices), `geodesics_` (points × landmarks),
    `mean_squares_`, `axes_`, and `n_pieces_`, the number of pieces before joining.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        n_components: int = 2,
        n_landmarks: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        if self.n_landmarks is not None:
            check_scalar(self.n_landmarks, "n_landmarks", Integral, min_val=self.n_components + 1)
        points = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        count = len(points)
        self.neighbors_ = NearestNeighbors(n_neighbors=min(self.n_neighbors, count - 1)).fit(points)
        graph = self.neighbors_.kneighbors_graph(mode="distance")
        graph.data = np.maximum(graph.data, _SHORTEST_EDGE)
        self.n_pieces_, pieces = connected_components(graph, directed=False)
        graph = graph + _bridges(points, pieces)

        self.landmarks_ = np.arange(count)
        if self.n_landmarks is not None and self.n_landmarks < count:
            shuffled = check_random_state(self.random_state).permutation(count)
            self.landmarks_ = np.sort(shuffled[: self.n_landmarks])
        paths = dijkstra(graph, directed=False, indices=self.landmarks_)
        self.geodesics_ = np.ascontiguousarray(paths.T)
        squares = self.geodesics_[self.landmarks_] ** 2
        self.mean_squares_ = squares.mean(axis=0)
        self.axes_ = _scaling_axes(squares, self.n_components)
        self.embedding_ = triangulate(self.geodesics_, self.mean_squares_, self.axes_)
        self._n_features_out = self.n_components
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        return self.fit(X).embedding_.copy()

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, reset=False)
        distances, nearest = self.neighbors_.kneighbors(points)
        return extend_embedding(nearest, distances, self.geodesics_, self.mean_squares_, self.axes_)


def _bridges(points: Floats, pieces: Indices) -> Any:
    """The edges of a minimum spanning tree over the pieces, by Prim's method."""
    bridges = sparse.lil_matrix((len(points), len(points)))
    gap, partner = np.full(len(points), np.inf), np.zeros(len(points), np.intp)
    outside, newest = np.ones(len(points), bool), pieces[0]
    while True:
        joined = np.flatnonzero(pieces == newest)
        outside[joined] = False
        rest = np.flatnonzero(outside)
        if not len(rest):
            return bridges.tocsr()
        nearest, distance = pairwise_distances_argmin_min(points[rest], points[joined])
        closer = distance < gap[rest]
        gap[rest[closer]], partner[rest[closer]] = distance[closer], joined[nearest[closer]]
        closest = rest[gap[rest].argmin()]
        bridges[closest, partner[closest]] = max(gap[closest], _SHORTEST_EDGE)
        newest = pieces[closest]


def _scaling_axes(squares: Floats, wanted: int) -> Floats:
    """Classical MDS: the leading eigenvectors, each over the root of its eigenvalue."""
    count = len(squares)
    means = squares.mean(axis=0)
    gram = -0.5 * (squares - means - means[:, None] + means.mean())
    values, vectors = linalg.eigh(gram, subset_by_index=(max(0, count - wanted), count - 1))
    values, vectors = values[::-1], vectors[:, ::-1]
    rank = int((values > max(values[0], 0) * 1e-10 + _SHORTEST_EDGE).sum())
    vectors = vectors[:, :rank]
    # An eigenvector's sign is arbitrary; fixing it makes plots repeatable.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(rank)])
    axes = np.zeros((count, wanted))
    axes[:, :rank] = vectors * signs / np.sqrt(values[:rank])
    return axes
