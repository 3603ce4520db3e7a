import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold
from scipy.spatial.transform import Rotation

from eigenpose.core import Rigid
from eigenpose.scenes import Model, Symmetries, Texture, find_symmetries, load_model
from eigenpose.scenes.symmetries.closest import TriangleTree


def cylinder(height, radius, facets=64, top=-1.0):
    return Manifold.cylinder(height, radius, top, facets, center=True)


def box(*sides):
    return Manifold.cube(sides, center=True)


def drilled(solid, radius, *places):
    for x, y in places:
        solid -= cylinder(1000, radius, 20).translate((x, y, 0))
    return solid


def gear(teeth):
    cuts = [
        box(4, 1.5, 30).translate((30, 0, 0)).rotate((0, 0, 360 * i / teeth)) for i in range(teeth)
    ]
    return cylinder(8, 30, 4 * teeth) - sum(cuts[1:], cuts[0])


def pinwheel(arms):
    arm = box(30, 4, 10).translate((15, 4, 0)) + box(4, 4, 8).translate((28, 4, 8))
    return sum((arm.rotate((0, 0, 360 * i / arms)) for i in range(arms)), cylinder(10, 8, 60))


def posed(solid, seed=0):
    """The solid as a model, and the pose that it was put in."""
    if isinstance(solid, Manifold):
        mesh = solid.to_mesh()
        solid = trimesh.Trimesh(mesh.vert_properties[:, :3], mesh.tri_verts)
    rng = np.random.default_rng(seed)
    pose = Rigid.from_quaternion_xyzw(rng.normal(size=4), 100 * rng.normal(size=3))
    return Model(pose @ np.array(solid.vertices), np.array(solid.faces)), pose


def counts(symmetries):
    return len(symmetries.discrete) + 1, len(symmetries.axes)


# The number of discrete turns with the identity, and of continuous axes.
SHAPES = {
    "box": (lambda: box(3, 4, 5), 4, 0),
    "nearly square box": (lambda: box(100, 103, 50), 4, 0),
    "square bar": (lambda: box(3, 3, 5), 8, 0),
    "cube": (lambda: box(2, 2, 2), 24, 0),
    "cube with a bore": (lambda: drilled(box(50, 50, 50), 1.5, (0, 0)), 8, 0),
    "tetrahedron": (Manifold.tetrahedron, 12, 0),
    "icosahedron": (trimesh.creation.icosahedron, 60, 0),
    "cylinder": (lambda: cylinder(5, 1), 2, 1),
    "disc of 16 facets": (lambda: cylinder(1, 5, 16), 2, 1),
    "cylinder with equal moments": (lambda: cylinder(3**0.5, 1), 2, 1),
    "cone": (lambda: cylinder(3, 1, top=0), 1, 1),
    "nut": (lambda: drilled(cylinder(8, 10, 6), 5, (0, 0)), 12, 0),
    "sphere": (lambda: Manifold.sphere(1, 48), 1, 3),
    "plate with one small hole": (lambda: drilled(box(100, 60, 2), 1.5, (30, 14)), 1, 0),
    "plate with a hole on its midline": (lambda: drilled(box(100, 60, 2), 1.5, (30, 0)), 2, 0),
    "disc with one hole": (lambda: drilled(cylinder(4, 50), 1.5, (30, 14)), 2, 0),
    "disc with two holes": (lambda: drilled(cylinder(4, 50), 1.5, (30, 14), (-30, -14)), 4, 0),
    "gear of 37 teeth": (lambda: gear(37), 74, 0),
    "gear of 24 teeth": (lambda: gear(24), 48, 0),
    "pinwheel": (lambda: pinwheel(5), 5, 0),
}


@pytest.mark.parametrize("name", SHAPES)
def test_made_shapes_have_their_known_groups_in_any_pose(name):
    make, order, n_axes = SHAPES[name]
    model, _ = posed(make(), len(name))
    symmetries = find_symmetries(model)
    assert counts(symmetries) == (order, n_axes)
    mesh = trimesh.Trimesh(model.vertices, model.faces)
    turns = symmetries.transforms(50)
    moved = (turns[:, None] @ model.vertices[:: len(model.vertices) // 4]).reshape(-1, 3)
    assert trimesh.proximity.closest_point(mesh, moved[:200])[1].max() < 0.025 * model.radius
    assert np.allclose(turns[0].as_matrix(), np.eye(4))


def test_a_noisy_scan_keeps_its_symmetries_and_gains_none():
    rng = np.random.default_rng(0)
    for solid, expected in ((box(30, 40, 50), (4, 0)), (cylinder(50, 15, top=9), (1, 1))):
        model, _ = posed(solid.refine_to_length(2))
        noisy = replace(model, vertices=model.vertices + rng.normal(0, 0.15, model.vertices.shape))
        assert counts(find_symmetries(noisy)) == expected


def painted(solid, is_red):
    model, pose = posed(solid)
    middles = pose.inverse() @ model.vertices[model.faces].mean(axis=1)
    colors = np.where(is_red(*middles.T)[:, None, None], (0.8, 0.1, 0.1), np.full((3, 3), 0.8))
    return replace(model, colors=colors)


@pytest.mark.parametrize(
    ("solid", "is_red", "with_colors", "without"),
    [
        (box(2, 2, 2), lambda x, y, z: z > 0.99, (4, 0), (24, 0)),
        (box(60, 100, 1), lambda x, y, z: z > 0.49, (2, 0), (4, 0)),
        (cylinder(5, 1), lambda x, y, z: z > 2.49, (1, 1), (2, 1)),
        (
            trimesh.creation.cylinder(1, 5, 60),
            lambda x, y, z: np.sin(3 * np.arctan2(y, x)) > 0,
            (6, 0),
            (2, 1),
        ),
        (Manifold.sphere(1, 48), lambda x, y, z: z > 0, (1, 1), (1, 3)),
    ],
)
def test_paint_breaks_symmetries_unless_colors_are_ignored(solid, is_red, with_colors, without):
    model = painted(solid, is_red)
    assert counts(find_symmetries(model)) == with_colors
    assert counts(find_symmetries(model, colors=False)) == without


def test_a_texture_counts_where_its_coordinates_put_it():
    model, pose = posed(box(4, 4, 1))
    uv = (pose.inverse() @ model.vertices[model.faces])[..., :2] / 4 + 0.5
    image = np.full((64, 64, 3), 255, np.uint8)
    image[4:16, 4:16] = 0  # in the corner at -x, +y
    ids = np.zeros(len(model.faces), int)
    model = replace(
        model, colors=np.ones((12, 3, 3)), uv=uv, texture_ids=ids, textures=(Texture(image),)
    )
    (flip,) = pose.inverse() @ find_symmetries(model).discrete @ pose
    assert np.allclose(flip @ np.array([-1.0, 1, 0]), (-1, 1, 0), atol=0.03)


# The gear's 20 teeth have a cross hole beside them, and the wheel's treads four bolt holes.
# The can has a ring pull at one end, so it has no flip.
@pytest.mark.filterwarnings("ignore:.*material file")
@pytest.mark.parametrize(
    ("file", "colors", "expected"),
    [
        ("objects/bevel_gear/diff_side.stl", True, "2-fold about z"),
        ("objects/husky_wheel/wheel.stl", True, "4-fold about y"),
        ("objects/bowl/evo_bowl.gltf", True, "any turn about y"),
        ("objects/mug/mug.obj", True, "none"),
        ("objects/ycb_soup_can/005_tomato_soup_can_textured.gltf", True, "none"),
        (
            "objects/ycb_soup_can/005_tomato_soup_can_textured.gltf",
            False,
            "any turn about y",
        ),
        ("photos/lmo/models/obj_000005.ply", False, "none"),
        ("photos/lmo/models/obj_000008.ply", False, "none"),
        ("photos/lmo/models/obj_000009.ply", False, "none"),
    ],
)
def test_real_models(data, file, colors, expected):
    assert find_symmetries(data / file, colors=colors).describe() == expected


@pytest.mark.parametrize("colors", [False, True])
def test_the_egg_box_has_its_published_symmetry(data, colors):
    folder = data / "photos/lmo/models"
    info = json.loads((folder / "models_info.json").read_bytes())["10"]
    published = Rigid.from_matrix(np.reshape(info["symmetries_discrete"], (4, 4)))
    model = load_model(folder / "obj_000010.ply")
    (found,) = find_symmetries(model, colors=colors).discrete
    apart = np.linalg.norm(found @ model.vertices - published @ model.vertices, axis=1)
    assert apart.max() < 0.02 * info["diameter"]


@pytest.mark.parametrize("name", ["box", "cube", "cylinder", "cone", "plate with one small hole"])
def test_the_nearest_equivalent_is_the_best_of_all_that_are_listed(name):
    symmetries = find_symmetries(posed(SHAPES[name][0]())[0])
    rotations = Rotation.random(40, 1).as_matrix()
    poses, others = Rigid(rotations[:20], (0, 0, 900)), Rigid(rotations[20:], (5, 0, 800))
    listed = (poses[:, None] @ symmetries.transforms(0.2)).inverse() @ others[:, None]
    angles = Rotation.from_matrix(listed.rotation.reshape(-1, 3, 3).copy()).magnitude()
    least = np.degrees(angles.reshape(20, -1).min(axis=1))
    assert np.allclose(symmetries.rotation_error_deg(poses, others.rotation), least, atol=0.1)
    nearest = symmetries.nearest(poses, others)
    assert np.allclose(Symmetries().rotation_error_deg(nearest, others), least, atol=0.1)
    assert np.allclose(nearest @ symmetries.center, poses @ symmetries.center)


def test_every_orientation_of_a_ball_is_right():
    ball = find_symmetries(posed(Manifold.sphere(1, 48))[0])
    rotations = Rotation.random(50, 0).as_matrix()
    assert ball.rotation_error_deg(rotations, np.eye(3)).max() < 1e-5
    listed = ball.transforms(15)
    assert Symmetries().rotation_error_deg(listed, rotations[:, None]).min(axis=1).max() < 15


def test_the_tree_finds_the_closest_points_that_trimesh_finds():
    mesh = trimesh.creation.torus(0.5, 0.2, 13, 7)
    points = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    found = TriangleTree(np.array(mesh.triangles)).closest(points, 2)
    expected, distances, _ = trimesh.proximity.closest_point_naive(mesh, points)
    assert np.allclose(found.distance, distances)
    places = np.einsum("nc,nci->ni", found.weights, mesh.triangles[found.face])
    assert np.median(np.linalg.norm(places - expected, axis=1)) < 1e-9
