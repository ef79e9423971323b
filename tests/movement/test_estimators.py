import numpy as np
import pytest
from scipy import optimize
from scipy.spatial import procrustes
from sklearn.datasets import make_blobs, make_circles, make_classification, make_s_curve
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import Isomap
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from q2sentry.movement import SSVM, LandmarkIsomap


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [LandmarkIsomap(), LandmarkIsomap(n_landmarks=8), SSVM(), SSVM(kernel="linear")],
    ids=repr,
)
def test_follows_scikit_learns_conventions(estimator):
    statuses = {result["status"] for result in check_estimator(estimator)}
    assert "passed" in statuses
    assert "failed" not in statuses


def test_with_every_point_a_landmark_isomap_matches_scikit_learn():
    points, _ = make_s_curve(350, random_state=0)
    old, new = points[:300], points[300:]
    ours, theirs = LandmarkIsomap(10, 3).fit(old), Isomap(n_neighbors=10, n_components=3).fit(old)
    signs = np.sign((ours.embedding_ * theirs.embedding_).sum(axis=0))
    np.testing.assert_allclose(ours.embedding_ * signs, theirs.embedding_, atol=1e-9)
    np.testing.assert_allclose(ours.transform(new) * signs, theirs.transform(new), atol=1e-9)


def test_a_few_landmarks_unroll_the_same_sheet():
    points, _ = make_s_curve(600, random_state=0)
    few = LandmarkIsomap(10, 2, n_landmarks=40, random_state=0).fit_transform(points)
    assert procrustes(LandmarkIsomap(10, 2).fit_transform(points), few)[2] < 0.005


def test_pieces_are_joined_by_their_shortest_edges():
    line = np.concatenate([np.arange(5), 100 + np.arange(5), 30 + np.arange(5)])[:, None] * 1.0
    isomap = LandmarkIsomap(2, 2).fit(line)
    assert isomap.n_pieces_ == 3
    np.testing.assert_allclose(isomap.geodesics_, np.abs(line - line.T))
    assert not isomap.embedding_[:, 1].any()


def test_identical_points_stay_together():
    points = np.repeat(make_blobs(4, random_state=0)[0], 8, axis=0)
    embedded = LandmarkIsomap(3, 2).fit_transform(points).reshape(4, 8, 2)
    assert np.ptp(embedded, axis=1).max() < 1e-6
    assert not LandmarkIsomap().fit_transform(np.ones((10, 3))).any()


@pytest.mark.parametrize("nu", [0.1, 10])
def test_a_sharp_linear_ssvm_matches_liblinear(nu):
    points, labels = make_classification(300, 8, flip_y=0.1, random_state=0)
    ours = SSVM(nu, "linear", alpha=1000).fit(points, labels)
    theirs = LinearSVC(C=nu / 2, dual=False, tol=1e-12).fit(points, labels)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    assert ours.n_iter_ < 15


def test_the_kernel_form_minimises_the_published_objective():
    points, labels = make_circles(150, noise=0.1, factor=0.4, random_state=0)
    ssvm = SSVM(5, "rbf", 2.0, n_centers=15, random_state=0).fit(points, labels)
    kernel = rbf_kernel(points, ssvm.centers_, gamma=2.0)

    def objective(solution):
        x = 1 - (2 * labels - 1) * (kernel @ solution[:-1] - solution[-1])
        return 2.5 * ((x + np.logaddexp(0, -5 * x) / 5) ** 2).sum() + solution @ solution / 2

    best = optimize.minimize(objective, np.zeros(16), tol=1e-10).x
    np.testing.assert_allclose([*ssvm.coef_[0], -ssvm.intercept_[0]], best, atol=1e-4)
    assert ssvm.score(points, labels) > 0.97


def test_an_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning):
        SSVM(max_iter=1).fit(*make_circles(50, random_state=0))


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (SSVM(nu=0), "nu"),
        (SSVM(kernel="poly"), "kernel"),
        (SSVM(gamma=-1), "gamma"),
        (LandmarkIsomap(n_neighbors=0), "n_neighbors"),
        (LandmarkIsomap(n_components=3, n_landmarks=3), "n_landmarks"),
    ],
)
def test_a_bad_parameter_is_named(estimator, named):
    with pytest.raises(ValueError, match=named):
        estimator.fit(*make_circles(30, random_state=0))
