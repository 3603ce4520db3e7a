"""`HarmonicPCA`, against scikit-learn's own PCA and checks."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from eigenpose.decomposition import HarmonicPCA
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, make_scene


def rows(views, **options):
    dataset = render_dataset(make_scene("sample:bracket", views=views, **options))
    return dataset.read("images").reshape(len(dataset), -1).astype(np.float32)


def exact_share(X, k):
    X = X - X.mean(axis=0)
    values = np.linalg.eigvalsh(X @ X.T)
    return values[-k:].sum() / values.sum()


@pytest.fixture(scope="module")
def rolled():
    return rows("so3:2", size=64)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [HarmonicPCA(), HarmonicPCA(2, "so3:5", whiten=True)])
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize(("n_components", "whiten"), [(5, False), (0.9, True), (None, False)])
def test_it_has_the_attributes_and_methods_of_pca(n_components, whiten):
    rng = np.random.default_rng(0)
    X = 1e6 + rng.normal(size=(60, 12)) * 0.7 ** np.arange(12) @ rng.normal(size=(12, 12))
    ours = HarmonicPCA(n_components, method="svd", whiten=whiten)
    theirs = PCA(n_components, svd_solver="full", whiten=whiten)
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=2e-3)
    for name in [name for name in vars(theirs) if name.endswith("_")]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-3, 2e-3, err_msg=name)
    assert ours.score(X) == pytest.approx(theirs.score(X), rel=1e-3)
    restored = [each.inverse_transform(each.transform(X)) for each in (ours, theirs)]
    assert_allclose(*restored, rtol=0, atol=2e-3)


def test_components_past_the_rank_are_orthonormal():
    X = np.outer(np.arange(6), np.ones(9))
    for given in (X, 0 * X):
        fitted = HarmonicPCA(4).fit(given)
        assert_allclose(fitted.components_ @ fitted.components_.T, np.eye(4), atol=1e-5)
        assert_allclose(fitted.inverse_transform(fitted.transform(given)), given, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_whole_so3_grid_takes_the_steerable_route(rolled, dtype):
    pca = HarmonicPCA(20, "so3:2")
    assert_allclose(pca.fit_transform(rolled.astype(dtype)), pca.transform(rolled), atol=1e-3)
    assert pca.solver_ == "steerable" and pca.image_shape_ == (64, 64)
    assert pca.explained_variance_ratio_.sum() == pytest.approx(exact_share(rolled, 20), abs=5e-4)


@pytest.mark.parametrize("case", ["subset", "shuffled", "lit from the side", "one frame spoilt"])
def test_rows_that_are_not_rolled_copies_are_still_solved(rolled, case):
    X = rolled.copy()
    if case == "subset":
        X = X[:400]
    elif case == "shuffled":
        X = np.random.default_rng(0).permutation(X)
    elif case == "lit from the side":
        X = rows("so3:2", size=64, lights="dir:1,0,-1", lights_frame="camera")
    else:
        X[17] = 2 * np.random.default_rng(0).random(X.shape[1])
    share = HarmonicPCA(20, "so3:2").fit(X).explained_variance_ratio_.sum()
    assert share == pytest.approx(exact_share(X, 20), abs=5e-4)


def test_it_is_tuned_in_a_pipeline():
    X, angles = rows("ring:60", size=24), 2 * np.pi * np.arange(60) / 60
    pipeline = make_pipeline(HarmonicPCA(1, "ring:60", method="harmonic"), KNeighborsRegressor(2))
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, {"harmonicpca__n_components": [1, 8]}, cv=folds)
    search.fit(X, np.column_stack([np.cos(angles), np.sin(angles)]))
    assert search.best_params_ == {"harmonicpca__n_components": 8} and search.best_score_ > 0.9
    assert search.best_estimator_[0].solver_ == "harmonic"


def test_a_wrong_shape_is_told_the_right_one():
    with pytest.raises(EigenposeError, match=r"X\.reshape\(5, -1\), with image_shape=\(4, 3\)"):
        HarmonicPCA(2).fit(np.ones((5, 4, 3)))
    with pytest.raises(EigenposeError, match="rows have 12 pixels"):
        HarmonicPCA(2, image_shape=(4, 4)).fit(np.ones((5, 12)))


def test_scikit_learn_is_imported_only_for_it():
    probe = "import sys, eigenpose.decomposition; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "False"
