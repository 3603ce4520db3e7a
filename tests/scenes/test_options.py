"""Options as users type them."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenpose.scenes import EigenposeError, Model, make_scene, parse_grid, parse_lights
from eigenpose.scenes.options import OPTIONS

TRIANGLE = Model(np.eye(3), np.array([[0, 1, 2]]))
typed = st.text("0123456789:,.@x+- eE", max_size=12)
prefixes = st.sampled_from(["", "ring:", "dir:", "random:", "so3:", "head+", "nan", "inf"])


@given(st.sampled_from(sorted(OPTIONS)), prefixes, typed | st.text(max_size=6))
def test_any_text_gives_a_scene_or_a_clear_error(name, prefix, text):
    with contextlib.suppress(EigenposeError):
        scene = make_scene(TRIANGLE, **{"views": "random:2", name: prefix + text})
        assert scene.n_views > 1000 or np.isfinite(scene.camera_from_object).all()
        assert np.isfinite(scene.lens.K).all() and np.isfinite(scene.lighting.directions).all()


@given(st.sampled_from(["ring", "roll"]), st.integers(1, 500), st.integers(0, 18000))
def test_a_grids_spec_gives_the_grid_back(kind, order, hundredths):
    grid = parse_grid(f" {kind.upper()} : {order} @ {hundredths / 100} ")
    assert np.degrees(grid.colatitude_rad) == pytest.approx(hundredths / 100)
    assert np.array_equal(parse_grid(grid.spec).rotations(), grid.rotations())


@given(st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=3).filter(lambda v: max(v) > 1e-9))
def test_a_light_direction_is_normalised(vector):
    lighting = parse_lights("dir:{:+}, {:+}, {:+}".format(*vector))
    np.testing.assert_allclose(
        lighting.directions[0, 0], vector / np.linalg.norm(vector), atol=1e-12
    )


@given(st.integers(1, 8192), st.integers(1, 8192))
def test_a_size_is_width_then_height(width, height):
    for size in (f"{width}x{height}", f"{width} X {height}", [width, height]):
        assert make_scene(TRIANGLE, size=size).image_shape == (1, height, width)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(veiws="ring:4"), "did you mean 'views'"),
        (dict(views="sphere:4"), "healpix"),
        (dict(views="healpix:4@30"), "only ring and roll"),
        (dict(lights="dir:0,0,0"), "not all zero"),
        (dict(samples=2.5), "samples takes N"),
        (dict(distance=0.5), "radii"),
        (dict(distance="4:8"), "random"),
        (dict(passes="depth,albedo"), "albedo"),
        (dict(views="so3:5000"), "limit of 10,000,000"),
        (dict(size=1000000), "limit of 8,192"),
        (dict(size=4096, lights="healpix:2", views="ring:1"), "values in one view"),
    ],
)
def test_a_bad_option_is_refused_before_the_model_is_read(options, message):
    with pytest.raises(EigenposeError, match=message):
        make_scene("no such file.stl", **options)


def test_random_views_wander_within_their_ranges():
    scene = make_scene(TRIANGLE, views="random:500", distance="4:9", offset="0.2:0.5", size="64x48")
    centers = scene.camera_from_object[:, :3] @ [*TRIANGLE.center, 1]
    distances = centers[:, 2] / TRIANGLE.radius
    shifts = np.abs(scene.lens.project(centers) - (31.5, 23.5)) / (32, 24)
    assert 4 <= distances.min() < 4.1 and 8.9 < distances.max() <= 9
    assert 0.2 <= shifts.min() < 0.21 and 0.49 < shifts.max() <= 0.5
