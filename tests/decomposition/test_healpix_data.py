import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenpose.decomposition import (
    build_eigenspace,
    decompose,
    evaluate,
    healpix_maps,
    interpolate_views,
    nested_from_ring,
    ring_from_nested,
)
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, make_scene, parse_grid

healpy = pytest.importorskip("healpy")


def test_nested_data_give_the_eigenimages_of_the_same_data_in_ring_order():
    dataset = render_dataset(make_scene("sample:bracket", views="healpix:4", size=16))
    images = dataset.read("images")[:, 0]
    x, y, z = healpy.pix2vec(4, np.arange(192), nest=True)
    order = (np.column_stack([x, y, z]) @ dataset.grid.directions().T).argmax(axis=1)
    assert_array_equal(nested_from_ring(images, "healpix:4"), images[order])
    assert_array_equal(ring_from_nested(images[order], "healpix:4"), images)
    options = {"method": "harmonic", "views": "healpix:4", "k": 6}
    ring, nested = decompose(images, **options), decompose(images[order], nest=True, **options)
    assert_allclose(nested.coordinates, ring.coordinates[order], atol=1e-5)
    with pytest.raises(EigenposeError, match="power of two"):
        ring_from_nested(np.ones(108), "healpix:3")


@pytest.mark.parametrize(("views", "up"), [("healpix:8", "y"), ("so3:5", "z")])
def test_a_smooth_quantity_is_interpolated(views, up):
    slopes = np.array([[1.0, 0], [2, 0], [-1, 1]])
    wanted = parse_grid("random:50").directions()
    found = interpolate_views(parse_grid(views).directions(up) @ slopes, views, 3 * wanted, up=up)
    assert_allclose(found, wanted @ slopes, atol=0.06)


def test_errors_land_where_the_camera_stood_and_mollview_draws_them():
    import matplotlib

    matplotlib.use("agg")
    scene = make_scene("sample:bracket", views="hemisphere:3", size=24, up="y")
    space, test = build_eigenspace(render_dataset(scene)), render_dataset(scene.unseen())
    result = evaluate(space, test)
    truth, on_x = result.true_rotations, -result.true_rotations[:, 2, 0] > 0
    flipped = np.where(on_x[:, None, None], truth * (1, -1, -1), truth)
    maps = healpix_maps(space, replace(result, rotations=flipped, ambiguous=on_x), nside=2)
    # With y up, azimuth 90 degrees is the x axis.
    for longitude, error in ((90, 180), (270, 0)):
        pixel = healpy.ang2pix(2, longitude, 30, lonlat=True)
        assert maps.error_deg[pixel] == pytest.approx(error, abs=1e-3)
        assert maps.ambiguity[pixel] == bool(error)
    assert maps.error_deg[-1] == healpy.UNSEEN and maps.n_images.sum() == len(test)
    drawn = healpy.mollview(maps.error_deg, xsize=80, return_projected_map=True)
    assert drawn.max() == pytest.approx(180, abs=1e-3)


def test_without_healpy_only_its_calls_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "healpy", None)
    images = np.random.default_rng(0).random((48, 9))
    assert decompose(images, method="harmonic", views="healpix:2", k=2).k == 2
    with pytest.raises(EigenposeError, match="needs healpy"):
        decompose(images, views="healpix:2", k=2, nest=True)
