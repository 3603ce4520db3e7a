"""Meshes of two million triangles beside Mitsuba: `healpix:8`, as whole commands."""

import tempfile
from pathlib import Path

import manifold3d
import numpy as np
import trimesh
from common import OBJECTS, print_header, print_row
from render_direct import equal_quality, whole_commands

from eigenpose.scenes import make_scene


def rippled_torus():
    torus = trimesh.creation.torus(1, 0.4, 1000, 1000)
    torus.vertices *= 1 + 0.02 * np.sin(20 * torus.vertices[:, ::-1])
    return torus


def noisy_scan():
    """The drill, divided unevenly, with noise of an eighth of an edge and 200 holes."""
    rng, drill = np.random.default_rng(0), trimesh.load_mesh(OBJECTS["drill"])
    drill = trimesh.Trimesh(drill.vertices, drill.faces).subdivide().subdivide().subdivide()
    split = rng.random(len(drill.faces)) < 0.45
    middles = len(drill.vertices) + np.arange(split.sum())
    thirds = [np.c_[drill.faces[split][:, [k, (k + 1) % 3]], middles] for k in range(3)]
    faces = np.vstack([drill.faces[~split], *thirds])
    vertices = np.vstack([drill.vertices, drill.triangles_center[split]])
    edge = np.median(np.linalg.norm(vertices[faces[:, 0]] - vertices[faces[:, 2]], axis=1))
    vertices += rng.normal(0, edge / 8, vertices.shape)
    return trimesh.Trimesh(vertices, rng.permutation(faces)[200:], process=False)


def ball_bearing():
    """Two filleted rings, whose flat sides are long thin triangles, and nine balls."""
    sections, solids = manifold3d.CrossSection, manifold3d.Manifold
    ring = sections.square((2.5, 7)).offset(0.5, manifold3d.JoinType.Round, 2, 120)
    groove = sections.circle(3.05, 400).translate((15, 0))
    parts = [(ring.translate((inner, -3.5)) - groove).revolve(1300) for inner in (10.5, 17)]
    parts += [solids.sphere(3, 400).translate((15, 0, 0)).rotate((0, 0, 40 * n)) for n in range(9)]
    meshes = (part.to_mesh() for part in parts)
    return trimesh.util.concatenate(
        [trimesh.Trimesh(m.vert_properties[:, :3], m.tri_verts, process=False) for m in meshes]
    )


MESHES = {"torus.stl": rippled_torus, "scan.ply": noisy_scan, "bearing.stl": ball_bearing}


def main():
    import mitsuba_peer as peer

    quality = "our samples", "our error, %", "Mitsuba's, %"
    print_header("`healpix:8`", "triangles", "command: ours, s", "Mitsuba, s", "ratio", *quality)
    with tempfile.TemporaryDirectory() as folder:
        for name, make in MESHES.items():
            make().export(file := Path(folder, name))
            scene, *errors = equal_quality(make_scene(file, views="healpix:8"), peer)
            ours, theirs = whole_commands(file, scene, peer)
            figures = ours, theirs, theirs / ours, scene.samples, *(100 * each for each in errors)
            print_row(name, len(scene.model.faces), *figures)


if __name__ == "__main__":
    main()
