"""Clean-up, closed parts and shading normals."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from manifold3d import CrossSection, Manifold
from model_files import part, photograph, relative_rms
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from eigenpose.scenes import EigenposeError, Model, load_model
from eigenpose.scenes.surface import prepare_surface
from eigenpose.scenes.topology import components

VERTICES, FACES = part()
HALF = np.random.default_rng(0).random((len(FACES), 1)) < 0.5
FAULTS = {
    "inside out": (VERTICES, FACES[:, ::-1]),
    "wound at random": (VERTICES, np.where(HALF, FACES, FACES[:, ::-1])),
    "doubled": (VERTICES, np.vstack([FACES, FACES])),
    "doubled back to back": (VERTICES, np.vstack([FACES[:, ::-1], FACES[HALF[:, 0]]])),
    "with empty faces": (VERTICES, np.vstack([FACES[:, [0, 0, 1]], FACES, FACES[:, [2, 2, 2]]])),
    "loose triangles": (VERTICES[FACES].reshape(-1, 3), np.arange(FACES.size).reshape(-1, 3)),
    "with a stray vertex": (np.vstack([VERTICES, [1e9, 0, 0]]), FACES),
}


def surface_of(solid):
    mesh = solid.to_mesh64()
    return prepare_surface(Model(np.array(mesh.vert_properties), np.array(mesh.tri_verts, int)))


def mesh_of(surface):
    return trimesh.Trimesh(surface.vertices, surface.faces, process=False)


def corners_of(surface):
    return surface.vertices[surface.faces] * surface.radius + surface.center


def degrees(normals, expected):
    expected = expected / np.linalg.norm(expected, axis=-1, keepdims=True)
    return np.degrees(np.linalg.norm(normals - expected, axis=-1))


def tilts(surface):
    """How far each face's shading normals lean from its own."""
    return degrees(surface.normals, mesh_of(surface).face_normals[:, None]).max(axis=1)


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_meshes_render_as_the_clean_one(fault):
    model = Model(*FAULTS[fault])
    surface = prepare_surface(model)
    assert (len(surface.vertices), len(surface.faces)) == (len(VERTICES), len(FACES))
    assert surface.closed.all()
    assert mesh_of(surface).is_volume
    assert relative_rms(photograph(model)[0], photograph(Model(VERTICES, FACES))[0]) < 1e-3


def test_a_face_without_area_is_dropped_but_still_closes_its_part():
    vertices = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0], [0, 0, 2], [1, 0, 0]], float)
    faces = np.array([[0, 2, 1], [1, 2, 3], [0, 3, 2], [0, 4, 3], [4, 1, 3], [0, 1, 4]])
    surface = prepare_surface(Model(vertices, faces))
    assert surface.closed.tolist() == [True] * 5
    assert tilts(surface).max() < 0.01


def test_an_open_shell_is_lit_inside_and_out():
    sphere = trimesh.creation.icosphere(3)
    bowl = Model(sphere.vertices, sphere.faces[sphere.triangles_center[:, 2] < 0])
    assert not prepare_surface(bowl).closed.any()
    above, below = (
        photograph(bowl, views=f"ring:1@{a}", lights="head", orthographic=True) for a in (0, 180)
    )
    assert above[1].sum() == pytest.approx(below[1].sum(), rel=0.01)
    assert above[0].sum() == pytest.approx(below[0].sum(), rel=0.02)


def test_only_parts_without_a_boundary_are_closed():
    box = trimesh.creation.box()
    shifts = [[0, 0, 0], [1, 1, 0], [5, 0, 0]]  # the first two share an edge
    vertices = np.vstack([box.vertices + shift for shift in shifts])
    faces = np.vstack([box.faces, box.faces[:, ::-1] + 8, box.faces[1:] + 16])
    surface = prepare_surface(Model(vertices, faces))
    np.testing.assert_array_equal(surface.closed, corners_of(surface)[:, 0, 0] < 3)
    assert mesh_of(surface).submesh([surface.closed])[
        0
    ].volume * surface.radius**3 == pytest.approx(2)


def test_a_surface_without_an_outside_is_not_closed():
    plane = "012 023 034 045 051 124 235 341 452 513"  # the projective plane
    faces = np.array([list(map(int, face)) for face in plane.split()])
    assert not prepare_surface(Model(np.random.default_rng(0).random((6, 3)), faces)).closed.any()


@settings(deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.integers(4, 9), st.integers(4, 60))
def test_closed_faces_of_any_tangle_have_no_boundary(seed, n_vertices, n_faces):
    rng = np.random.default_rng(seed)
    faces = np.vstack([[0, 1, 2], rng.integers(0, n_vertices, (n_faces, 3))])
    surface = prepare_surface(Model(rng.random((n_vertices, 3)), faces))
    edges = surface.faces[surface.closed][:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    assert sorted(edges.tolist()) == sorted(edges[:, ::-1].tolist())
    np.testing.assert_allclose(np.linalg.norm(surface.normals, axis=2), 1, atol=1e-5)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_sheet_shows_each_side_in_its_own_colour(order):
    faces = np.array([[0, 1, 2], [0, 2, 1]])[order]
    colors = np.eye(3)[order, None].repeat(3, axis=1)
    sheet = Model(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]]), faces, colors)
    for colatitude, channel in ((20, 0), (160, 1)):
        images, *_ = photograph(
            sheet, views=f"ring:3@{colatitude}", lights="head", color=True, f0=0
        )
        totals = images.reshape(-1, 3).sum(axis=0)
        assert totals[channel] > 0.999 * totals.sum() > 0


def test_a_doubled_solid_shows_its_outer_colour_and_colours_stay_on_their_corners():
    faces = np.vstack([FACES[:, ::-1], FACES])
    colors = VERTICES[faces] * np.repeat([0, 1], len(FACES))[:, None, None]
    surface = prepare_surface(Model(VERTICES, faces, colors))
    np.testing.assert_allclose(surface.colors, corners_of(surface), atol=1e-4)


@pytest.mark.parametrize(
    "outline",
    [
        [(0, 0), (9, 0), (9, 9), (0, 9)],
        [(0, 0), (9, 0), (9, 4), (4.5, 4.6), (0, 4)],  # a shallow roof
        [(0, 0), (9, 0), (9, 4), (8, 4.5), (0, 4.5)],  # a shallow chamfer
    ],
)
def test_flat_faces_are_shaded_flat(outline):
    assert tilts(surface_of(Manifold.extrude(CrossSection([outline]), 7))).max() < 0.01


@pytest.mark.parametrize("n_sides", [12, 32, 200])
@pytest.mark.parametrize("length", [0.1, 100])
def test_a_cylinder_has_a_round_wall_and_flat_ends(n_sides, length):
    surface = surface_of(Manifold.cylinder(length, 1, 1, n_sides))
    end = np.abs(mesh_of(surface).face_normals[:, 2]) > 0.5
    assert tilts(surface)[end].max() < 0.01
    assert degrees(surface.normals[~end], corners_of(surface)[~end] * [1, 1, 0]).max() < 0.05


def test_fillets_are_round_and_leave_the_flats_beside_them_flat():
    outline = CrossSection.square((20, 10), True).offset(2)
    surface = surface_of(Manifold.extrude(outline, 30))
    corners, normals = corners_of(surface), mesh_of(surface).face_normals
    flat = np.abs(normals).max(axis=1) > 1 - 1e-6
    outward = (corners - corners.clip([-10, -5, 0], [10, 5, 30]))[~flat]
    assert tilts(surface)[flat].max() < 0.01
    assert degrees(surface.normals[~flat], outward).max() < 0.05


@pytest.mark.parametrize("rounded", [True, False])
def test_the_end_of_a_shaft_does_not_tilt_the_shading_along_it(rounded):
    arc = [(4 + np.cos(a), 50 + np.sin(a)) for a in np.linspace(0, np.pi / 2, 5)]
    end = arc if rounded else [(5, 50), (4.5, 51)]
    surface = surface_of(Manifold.revolve(CrossSection([[(0, 0), (5, 0), *end, (0, 51)]]), 32))
    shaft = np.ptp(corners_of(surface)[..., 2], axis=1) > 40
    assert degrees(surface.normals[shaft], corners_of(surface)[shaft] * [1, 1, 0]).max() < 0.1


def test_an_irregular_mesh_of_a_sphere_is_smooth():
    points = np.random.default_rng(0).normal(size=(3000, 3))
    hull = trimesh.convex.convex_hull(points / np.linalg.norm(points, axis=1, keepdims=True))
    surface = prepare_surface(Model(hull.vertices, hull.faces))
    shared = np.zeros_like(surface.vertices)
    shared[surface.faces] = surface.normals
    assert (degrees(surface.normals, shared[surface.faces]) < 0.01).mean() > 0.99
    assert degrees(surface.normals, corners_of(surface)).mean() < 1.2


@settings(deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.integers(0, 300))
def test_components_agree_with_scipy(seed, n_links):
    left, right = np.random.default_rng(seed).integers(0, 200, (2, n_links))
    labels = connected_components(coo_array((np.ones(n_links), (left, right)), (200, 200)))[1]
    lowest = np.unique(labels, return_index=True)[1]
    np.testing.assert_array_equal(components(200, left, right), lowest[labels])


@pytest.mark.parametrize(("name", "holes"), [("bracket", 5), ("mug", 1)])
def test_the_samples_are_single_watertight_solids(name, holes):
    model = load_model(f"sample:{name}")
    mesh = trimesh.Trimesh(model.vertices, model.faces, process=False)
    assert (mesh.is_volume, mesh.body_count, mesh.euler_number) == (True, 1, 2 - 2 * holes)
    assert prepare_surface(model).closed.all()
    assert load_model(model.source).digest == model.digest


def test_the_bracket_has_no_symmetry():
    model = load_model("sample:bracket")
    mesh = trimesh.Trimesh(model.vertices, model.faces)
    # With three different moments of inertia, a symmetry could only reverse principal axes.
    assert np.diff(np.log(np.sort(mesh.principal_inertia_components))).min() > 0.03
    mesh.apply_transform(mesh.principal_inertia_transform)
    points = trimesh.sample.sample_surface(mesh, 200, seed=0)[0]
    for signs in 1 - 2 * np.array(list(np.ndindex(2, 2, 2))[1:]):
        assert mesh.nearest.on_surface(points * signs)[1].mean() > 0.04 * model.radius


def test_an_unknown_sample_is_refused():
    with pytest.raises(EigenposeError, match="bracket or mug"):
        load_model("sample:teapot")
