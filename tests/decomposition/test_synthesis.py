"""What an eigenspace draws, against real renders."""

from pathlib import Path

import numpy as np
import pytest

from eigenpose.decomposition import build_eigenspace, load_eigenspace
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, make_scene, parse_grid


def render(**options):
    return render_dataset(make_scene("sample:bracket", **({"size": 40} | options)))


def error(drawn, real):
    return np.linalg.norm(drawn - real) / np.linalg.norm(real.astype(float))


def nearest_images(training, rotations, light=(0, 0, 1)):
    traces = np.einsum("nij,mij->nm", rotations, training.camera_from_object[:, :3, :3])
    nearest_light = (training.read("lights")[:, 0] @ light).argmax()
    return training.read("images")[traces.argmax(axis=1), nearest_light].astype(float)


@pytest.mark.parametrize("normalize", ["full", "intensity", "none"])
@pytest.mark.parametrize(
    ("views", "unseen", "color"),
    [("ring:24", "ring:7", True), ("healpix:4", "random:12", False), ("so3:3", "random:12", False)],
)
def test_a_drawing_is_nearer_the_render_than_any_training_image(views, unseen, color, normalize):
    training, test = render(views=views, color=color), render(views=unseen, color=color)
    space = build_eigenspace(
        training, normalize=normalize, color=color, k=min(len(training) - 1, 190)
    )
    rotations, real = test.camera_from_object[:, :3, :3], test.read("images")[:, 0]
    drawn = error(space.render(rotations), real)
    assert drawn < 0.9 * error(nearest_images(training, rotations), real)
    assert drawn < error(np.roll(real, 1, axis=2), real)  # so it is placed to within a pixel
    vectors = space.normalization.apply(real[:, None], test.read("mask")).vectors
    normalized = space.render(test.camera_from_object, normalized=True)
    assert error(normalized.ravel(), vectors.ravel()) < 1.1 * drawn


@pytest.mark.parametrize("frame", ["object", "camera"])
@pytest.mark.parametrize(("views", "unseen"), [("ring:24", "ring:7"), ("healpix:3", "random:7")])
def test_it_is_relit_between_the_lights(frame, views, unseen):
    options, light = (
        {"lights_frame": frame, "up": "y", "size": 32, "roughness": 1},
        (0.5, 0.7, -0.6),
    )
    training = render(views=views, lights="healpix:2", **options)
    test, space = (
        render(views=unseen, lights="dir:0.5,0.7,-0.6", **options),
        build_eigenspace(training, k=100),
    )
    rotations, real = test.camera_from_object[:, :3, :3], test.read("images")[:, 0]
    drawn = error(space.render(rotations, light), real)
    assert drawn < 0.9 * error(nearest_images(training, rotations, light), real)
    assert drawn < 0.8 * error(space.render(rotations, np.multiply(light, (-1, 1, 1))), real)


def test_a_wandering_camera_is_drawn_from_its_usual_place():
    space = build_eigenspace(render(views="random:500", offset=0.2, distance="11:13"), k=150)
    lens, rotations = space.objects[0].lens, parse_grid("random:6", seed=5).rotations()
    intrinsics = lens.fx, lens.fy, lens.cx, lens.cy
    real = render(views="random:6", seed=5, distance=12, intrinsics=intrinsics).read("images")
    assert error(space.render(rotations), real[:, 0]) < 0.2


def test_what_was_never_seen_is_not_drawn():
    space = load_eigenspace(Path(__file__).parents[1] / "formats" / "version1.npz")
    pose = space.objects[0].rotations[2]
    assert space.render(pose).shape == (24, 24)
    for arguments, words in (
        ([np.eye(3)], "do not come near this rotation"),
        ([pose, (0, 0, 1)], "cannot be relit"),
        ([-pose], "does not mirror"),
        ([np.ones(3)], r"\(\.\.\., 3, 3\)"),
    ):
        with pytest.raises(EigenposeError, match=words):
            space.render(*arguments)
