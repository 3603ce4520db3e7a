import numpy as np
import pytest
from scipy.spatial.distance import cdist

from eigenpose.decomposition import (
    build_eigenspace,
    centroid_search,
    direct_search,
    evaluate,
    illumination_manifolds,
    overlap_test,
)
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene


def lit_ring(views="ring:24", lights="healpix:1", **options):
    return render_dataset(
        make_scene("sample:bracket", views=views, lights=lights, size=32, **options)
    )


def square_of_clusters(reach):
    """Four centroids 2 apart, each with points `reach` away along both axes."""
    centroids = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) + 50.0
    return centroids[:, None] + reach * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])


def test_direct_search_finds_the_nearest_point_and_so_does_centroid_search_of_all_clusters():
    points, queries = np.random.default_rng(0).normal(size=(2, 60, 5))
    manifolds, nearest = illumination_manifolds(points, 6), cdist(queries, points).argmin(axis=1)
    np.testing.assert_array_equal(direct_search(manifolds, queries), nearest)
    np.testing.assert_array_equal(centroid_search(manifolds, queries, clusters=10), nearest)


def test_centroid_search_looks_only_in_the_two_nearest_clusters():
    manifolds = np.array([[1.0, 2], [0.1, 20], [-3, -0.5]])[..., None]
    assert direct_search(manifolds, np.zeros((1, 1))) == 2
    assert centroid_search(manifolds, np.zeros((1, 1))) == 5


def test_queries_are_centred_as_the_training_images_were():
    dataset = lit_ring(ambient=0.2)
    space = build_eigenspace(dataset, k=20, normalize="none")
    pixels = dataset.read("images").reshape(len(dataset), -1).astype("f4")
    manifolds, own = illumination_manifolds(space.coordinates, 12), np.arange(len(dataset))
    np.testing.assert_allclose(space.project(pixels), space.coordinates, atol=1e-3)
    assert (evaluate(space, dataset, search="nearest").nearest // 12 == own // 12).all()
    uncentred = pixels @ space.eigenimages.reshape(20, -1).T
    assert np.mean(direct_search(manifolds, uncentred) == own) < 0.5


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_overlap_test_does_not_depend_on_the_images_scale(scale):
    apart, mingled = (overlap_test(scale * square_of_clusters(reach)) for reach in (0.9, 1.1))
    np.testing.assert_allclose(apart, scale * np.array([[2], [0.9], [0.9]]) * np.ones(4))
    assert apart.separated.all() and not mingled.separated.any()


def test_the_last_pose_meets_the_first_and_equal_centroids_overlap():
    manifolds = square_of_clusters(0.1)
    manifolds[3] = manifolds[0]
    assert overlap_test(manifolds).separated.tolist() == [True, True, True, False]


def test_centroid_search_trails_direct_search_unless_the_light_is_even():
    def shortfall(normalize, ambient):
        space = build_eigenspace(lit_ring(ambient=ambient), k=20, normalize=normalize)
        queries = lit_ring(lights="healpix:2", ambient=ambient, views="ring:4")
        direct, centroid = (
            np.mean(evaluate(space, queries, search=search).error_deg < 1)
            for search in ("nearest", "centroid")
        )
        return direct - centroid

    assert shortfall("none", 0) > 0.15 > shortfall("intensity", 1)
