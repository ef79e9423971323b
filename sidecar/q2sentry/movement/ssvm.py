"""The smooth support vector machine of Lee and Mangasarian (2001)."""

import warnings
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from q2sentry.detectors.movement.geometry import Floats, gaussian_kernel

_ARMIJO_SHARE = 1e-4
_SHORTEST_STEP = 2.0**-40


class SSVM(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier that minimises (ν/2)‖p(1 − y(Aw − γ), α)‖² + ½(‖w‖² + γ²).

    p(x, α) = x + log(1 + e^(−αx))/α is a smooth max(x, 0), so Newton's method applies; Armijo
    backtracking makes it converge from anywhere. With `kernel="rbf"`, A is the Gaussian kernel
    between the training points and `n_centers` of them (all, for None), and `gamma` is its
    coefficient, as in scikit-learn's SVC. With a linear kernel and a large `alpha`, it matches
    `LinearSVC(C=nu / 2)`.

    Fitted: `coef_` (w), `intercept_` (−γ), `classes_`, `n_iter_`, and for the kernel form
    `centers_` and `gamma_`.
    """

    def __init__(
        self,
        nu: float = 10.0,
        kernel: Literal["linear", "rbf"] = "rbf",
        gamma: float | Literal["scale"] = "scale",
        n_centers: int | None = None,
        alpha: float = 5.0,
        tol: float = 1e-12,
        max_iter: int = 200,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.gamma = gamma
        self.n_centers = n_centers
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self._check_parameters()
        points, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if type_of_target(labels, input_name="y") != "binary":
            raise ValueError("Only binary classification is supported.")
        weights = _weights(sample_weight, len(points))
        points, labels, weights = points[weights > 0], labels[weights > 0], weights[weights > 0]
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise ValueError("SSVM needs samples of two classes, but got one class.")
        if self.kernel == "rbf":
            self._choose_kernel(points, weights)

        signs = np.where(labels == self.classes_[1], 1.0, -1.0)
        design = np.column_stack([self._design(points), np.ones(len(points))]) * signs[:, None]
        solution = self._minimise(design, self.nu * weights)
        self.coef_, self.intercept_ = solution[None, :-1], solution[-1:]
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, reset=False)
        margins: Floats = self._design(points) @ self.coef_[0] + self.intercept_[0]
        return margins

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def _check_parameters(self) -> None:
        if self.kernel not in ("linear", "rbf"):
            raise ValueError(f"kernel must be 'linear' or 'rbf', not {self.kernel!r}.")
        for name in ("nu", "alpha", "tol", *(() if self.gamma == "scale" else ("gamma",))):
            check_scalar(getattr(self, name), name, Real, min_val=0, include_boundaries="neither")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        if self.n_centers is not None:
            check_scalar(self.n_centers, "n_centers", Integral, min_val=1)

    def _choose_kernel(self, points: Floats, weights: Floats) -> None:
        # A repeated centre adds nothing but a looser penalty on itself.
        self.centers_ = np.unique(points, axis=0)
        if self.n_centers is not None and self.n_centers < len(self.centers_):
            shuffled = check_random_state(self.random_state).permutation(len(self.centers_))
            self.centers_ = self.centers_[shuffled[: self.n_centers]]
        if self.gamma == "scale":
            offsets = points - np.average(points, axis=0, weights=weights)
            spread = float(np.average((offsets**2).sum(axis=1), weights=weights))
            self.gamma_ = 1 / spread if spread > 0 else 1.0
        else:
            self.gamma_ = float(self.gamma)

    def _design(self, points: Floats) -> Floats:
        if self.kernel == "linear":
            return points
        return gaussian_kernel(points, self.centers_, self.gamma_)

    def _minimise(self, design: Floats, costs: Floats) -> Floats:
        alpha = self.alpha

        def objective(solution: Floats) -> float:
            plus = np.logaddexp(0, alpha * (1 - design @ solution)) / alpha
            return float(0.5 * (costs @ plus**2 + solution @ solution))

        solution: Floats = np.zeros(design.shape[1])
        value = objective(solution)
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            slack = alpha * (1 - design @ solution)
            plus, slope = np.logaddexp(0, slack) / alpha, expit(slack)
            gradient = solution - design.T @ (costs * plus * slope)
            curvature = costs * slope * (slope + alpha * plus * (1 - slope))
            # Points far beyond the margin weigh nothing, and they are most of the work.
            active = curvature > 1e-12
            scaled = design[active] * np.sqrt(curvature[active])[:, None]
            hessian = scaled.T @ scaled + np.eye(len(solution))
            direction: Floats = -linalg.cho_solve(linalg.cho_factor(hessian), gradient)
            decrease = float(-gradient @ direction)
            if decrease <= self.tol * value:
                return solution + direction
            step = 1.0
            while (trial := objective(solution + step * direction)) > (
                value - _ARMIJO_SHARE * step * decrease
            ):
                step /= 2
                if step < _SHORTEST_STEP:  # Rounding hides whatever descent is left.
                    return solution
            solution, value = solution + step * direction, trial
        warnings.warn("SSVM did not converge; raise max_iter.", ConvergenceWarning, stacklevel=3)
        return solution


def _weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (count,) or (weights < 0).any():
        raise ValueError(f"sample_weight must be {count} numbers, none negative.")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one non-zero weight.")
    return weights
