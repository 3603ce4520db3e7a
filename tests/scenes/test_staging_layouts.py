"""Where objects and cameras are put, checked with trimesh and by geometry."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull
from staged import deepest_overlap, sizes, world_meshes

from eigenpose.core.rigid import Rigid
from eigenpose.scenes import Model, load_model
from eigenpose.scenes.staging import Stager, load_catalog, make_recipe
from eigenpose.scenes.staging.bodies import Body
from eigenpose.scenes.staging.layouts import Prop
from eigenpose.scenes.staging.piles import _dropped, _Placed

pytest.importorskip("rtree")
MUG, BRACKET = load_model("sample:mug"), load_model("sample:bracket")


def stager(models=(MUG, BRACKET), **options):
    recipe = make_recipe(**{"images": 100, "litter": 0} | options)
    return Stager(load_catalog(models, recipe), recipe)


def model(mesh, name="part"):
    return Model(np.array(mesh.vertices), np.array(mesh.faces), name=name)


def test_the_check_sees_an_object_sink():
    stage = stager(objects=2, distractors=0).stage(0)
    first, second = stage.instances
    lowered = Rigid.from_translation((0, 0, -0.003)) @ first.world_from_object
    assert (
        deepest_overlap(replace(stage, instances=(replace(first, world_from_object=lowered),)))
        > 0.02
    )
    on_top = replace(second, world_from_object=first.world_from_object)
    assert deepest_overlap(replace(stage, instances=(first, on_top))) > 0.01


@pytest.mark.parametrize("layout", ["table", "pile", "floating"])
def test_nothing_sinks_into_the_floor_or_a_neighbour(layout):
    stage = stager(layout=layout, objects=6, distractors=2, spread=0.15).stage(2)
    assert deepest_overlap(stage) < 0.01
    lowest = np.array([mesh.bounds[0, 2] for mesh in world_meshes(stage)]) / sizes(stage)
    on_floor = np.abs(lowest) < 0.01
    assert {
        "table": on_floor.all(),
        "pile": 0 < on_floor.sum() < 8,
        "floating": not on_floor.any(),
    }[layout]


@pytest.mark.filterwarnings("ignore:The models. sizes differ")
def test_thin_tiny_and_far_off_parts_pile_without_sinking():
    make = trimesh.creation
    parts = [
        model(make.box((2, 1.5, 0.004)), "plate"),
        model(make.torus(1, 0.03, 16, 6).apply_translation((1e4, 0, 0)), "ring"),
        model(make.box((0.06, 0.05, 0.04)), "die"),
        model(make.icosphere(2), "ball"),
    ]
    stage = stager(parts, layout="pile", objects=12, distractors=0).stage(1)
    assert len({each.object_id for each in stage.instances}) == 4
    assert deepest_overlap(stage) < 0.01


def test_open_meshes_pile_without_sinking(data):
    """Rays alone would find a leg of the stool 4.7 % deep in the drone, whose shell has holes."""
    names = "stool/*.gltf sunglasses/*.glb sailing_ship/*.glb skydio*/*.gltf bevel*/*.stl"
    parts = [load_model(next((data / "objects").glob(name))) for name in names.split()]
    parts = [replace(part, vertices=part.vertices / part.radius, unit=None) for part in parts]
    options = dict(layout="pile", objects=8, distractors=1, distractor_size="0.45:1.15")
    stage = stager(parts, **options).stage(0)
    assert deepest_overlap(stage) < 0.01
    drone = next(each for each in stage.instances if each.model.name.startswith("skydio"))
    raised = Rigid.from_translation((0, 0, 0.1)) @ drone.world_from_object
    twins = drone, replace(drone, world_from_object=raised)
    assert deepest_overlap(replace(stage, instances=twins)) > 0.01


def test_on_a_table_each_centre_of_mass_is_above_its_points_of_contact():
    stage = stager(objects=10, distractors=8, upright=0).stage(0)
    for mesh, size in zip(world_meshes(stage), sizes(stage), strict=True):
        feet = ConvexHull(mesh.vertices[mesh.vertices[:, 2] < 1e-7 * size, :2])
        assert (feet.equations @ [*mesh.center_mass[:2], 1]).max() < 1e-6 * size


def test_resting_poses_are_as_likely_as_trimesh_finds():
    wedge = trimesh.convex.convex_hull(np.random.default_rng(0).normal(size=(14, 3)) * (3, 2, 1))
    transforms, chances = wedge.compute_stable_poses()
    down, chance = Body(model(wedge)).resting_poses
    nearest = (-transforms[:, 2, :3] @ down.T).argmax(axis=1)
    assert np.allclose(down[nearest], -transforms[:, 2, :3], atol=1e-6)
    assert len(down) == len(chances) and np.abs(chance[nearest] - chances).max() < 0.08


def test_upright_objects_stand_on_their_own_up_axis():
    bottle = replace(model(trimesh.creation.box((1, 3, 1))), up="y")

    def standing(upright):
        stage = stager([bottle], objects=40, distractors=0, upright=upright).stage(0)
        return np.mean([each.world_from_object.rotation[2, 1] > 0.99 for each in stage.instances])

    assert standing(1) == 1 and standing(0) < 0.15


def test_a_ball_falls_to_the_bottom_of_a_mug():
    ball = Prop(Body(model(trimesh.creation.icosphere(2, 0.15))))
    mug = _Placed(Prop(Body(MUG), 10), Rigid.identity())
    [(_, pose)] = _dropped([ball], [mug], 0.1, np.random.default_rng(0))
    # The hollow's floor is 7 mm up, and the rim 97 mm.
    assert pose.translation[2] - 0.15 == pytest.approx(0.07, abs=0.03)


def test_convex_pieces_hold_the_whole_surface():
    points = trimesh.sample.sample_surface(trimesh.Trimesh(MUG.vertices, MUG.faces), 3000, seed=0)[
        0
    ]
    hulls = [ConvexHull(piece) for piece in Body(MUG).pieces]
    outside = np.min(
        [(h.equations[:, :3] @ points.T + h.equations[:, 3:]).max(0) for h in hulls], 0
    )
    assert outside.max() < 0.005 * MUG.radius
    assert sum(hull.volume for hull in hulls) < 0.4 * ConvexHull(MUG.vertices).volume


def test_a_dense_meshs_pieces_hold_it_with_few_corners():
    egg = model(trimesh.creation.icosphere(5).apply_scale((1, 0.7, 0.4)))
    [piece] = Body(egg).pieces
    planes = ConvexHull(piece).equations
    assert (planes[:, :3] @ egg.vertices.T + planes[:, 3:]).max() < 0.005 and len(piece) < 1000


def test_a_pile_depends_only_on_its_number():
    first, second = (stager([BRACKET], layout="pile", objects=4, distractors=1) for _ in range(2))
    first.stage(0)
    for a, b in zip(first.stage(3).instances, second.stage(3).instances, strict=True):
        assert np.array_equal(a.world_from_object.as_matrix(), b.world_from_object.as_matrix())


@pytest.mark.parametrize("layout", ["table", "floating"])
def test_hundreds_of_objects_lie_close_and_apart(layout):
    ball = model(trimesh.creation.icosphere(2))
    stage = stager([ball], layout=layout, objects=500, distractors=0).stage(0)
    centers = np.array([each.world_from_object.translation for each in stage.instances])
    nearest = np.sort(np.linalg.norm(centers[:, None] - centers, axis=2), axis=1)[:, 1]
    assert len(centers) == 500 and nearest.min() > 1.96 and nearest.max() < 2.5


def test_cameras_keep_to_their_ranges_and_outside_the_objects():
    options = dict(elevation="20:40", roll="5:10", distance="0.4:0.6m", aim=0)
    stage = stager(objects=1, distractors=0, views_per_arrangement=40, **options).stage(0)
    cameras, [only] = stage.camera_from_world, stage.instances
    elevation = np.degrees(np.arcsin(-cameras.rotation[:, 2, 2]))
    up = cameras.rotation[:, :, 2]
    roll = np.degrees(np.abs(np.arctan2(up[:, 0], -up[:, 1])))
    center = cameras @ (only.world_from_object @ only.model.center)
    for values, (low, high) in ((elevation, (20, 40)), (roll, (5, 10)), (center[:, 2], (0.4, 0.6))):
        assert low <= values.min() and values.max() <= high and np.ptp(values) > 0.7 * (high - low)
    assert np.allclose(center[:, :2], 0)

    crowd = stager(layout="floating", objects=60, distance="0.15m", elevation=0).stage(0)
    eyes = crowd.camera_from_world.inverse().translation
    assert eyes[:, 2].min() > 0
    for each in crowd.instances:
        apart = np.linalg.norm(
            eyes - each.world_from_object @ (each.scale * each.model.center), axis=1
        )
        assert apart.min() > each.scale * each.model.radius
