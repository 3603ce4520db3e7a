"""Meshes, each placed any number of times, joined into one model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.color import DEFAULT_COLOR
from ...core.limits import MAX_TRIANGLES, check_limit
from ..model import Model, Texture


class Finish(NamedTuple):
    """What is kept of a material."""

    color: Sequence[float] | np.ndarray = (DEFAULT_COLOR,) * 3  # linear RGB
    texture: Texture | None = None
    uv_transform: np.ndarray | None = None  # (2, 3), affine


def check_triangles(count: int, path: Path) -> None:
    check_limit(f"triangles in {path}", count, MAX_TRIANGLES, "simplify the mesh")


def painted(mesh: Model, finishes: Sequence[Finish], finish_ids: np.ndarray | None = None) -> Model:
    """`mesh` with each face's finish. A texture hides other colours; `mesh.colors` come next.

    Corners whose `colors` or `uv` are NaN have none.
    """
    n = len(mesh.faces)
    ids = np.zeros(n, int) if finish_ids is None else finish_ids
    plain = np.array([finish.color for finish in finishes], np.float32)[ids, None]
    colors = np.repeat(plain, 3, axis=1)
    if mesh.colors is not None:
        np.copyto(colors, mesh.colors, where=~np.isnan(mesh.colors))
    textures = tuple(dict.fromkeys(f.texture for f in finishes if f.texture))
    if mesh.uv is None or not textures:
        return replace(mesh, colors=colors, uv=None)
    uv = mesh.uv.astype(np.float32)
    for i, finish in enumerate(finishes):
        if finish.uv_transform is not None:
            uv[ids == i] = uv[ids == i] @ finish.uv_transform[:, :2].T + finish.uv_transform[:, 2]
    texture_ids = np.array([textures.index(f.texture) if f.texture else -1 for f in finishes])[ids]
    if not np.isfinite(uv).all():
        unmapped = ~np.isfinite(uv).all(axis=(1, 2))
        uv[unmapped], texture_ids[unmapped] = 0, -1
    colors[texture_ids >= 0] = 1
    return replace(mesh, colors=colors, uv=uv, texture_ids=texture_ids, textures=textures)


def assemble(placed: Sequence[tuple[Model, np.ndarray]], path: Path) -> Model:
    """Join meshes, each with the matrices (n_copies, 4, 4) that put it in the object frame."""
    placed = [(mesh, matrices.reshape(-1, 4, 4)) for mesh, matrices in placed]
    n_faces = sum(len(mesh.faces) * len(matrices) for mesh, matrices in placed)
    check_triangles(n_faces, path)
    textures = {t: None for mesh, _ in placed for t in mesh.textures}
    numbers = {texture: i for i, texture in enumerate(textures)}
    faces, vertices = np.empty((n_faces, 3), np.int64), [np.empty((0, 3))]
    colors = uv = texture_ids = None
    if any(mesh.colors is not None for mesh, _ in placed):
        colors = np.full((n_faces, 3, 3), DEFAULT_COLOR, np.float32)
    if textures:
        uv, texture_ids = np.zeros((n_faces, 3, 2), np.float32), np.full(n_faces, -1)

    row = n_vertices = 0
    for mesh, matrices in placed:
        for matrix, mirrored in zip(matrices, np.linalg.det(matrices) < 0, strict=True):
            rows, order = slice(row, row + len(mesh.faces)), np.s_[:, :: -1 if mirrored else 1]
            faces[rows] = mesh.faces[order]
            faces[rows] += n_vertices
            vertices.append(mesh.vertices @ matrix[:3, :3].T + matrix[:3, 3])
            if colors is not None and mesh.colors is not None:
                colors[rows] = mesh.colors[order]
            if uv is not None and texture_ids is not None and mesh.uv is not None:
                uv[rows] = mesh.uv[order]
                renumbered = np.array([*(numbers[texture] for texture in mesh.textures), -1])
                texture_ids[rows] = renumbered[mesh.texture_ids]
            row, n_vertices = rows.stop, n_vertices + len(mesh.vertices)
    return Model(np.concatenate(vertices), faces, colors, uv, texture_ids, tuple(textures))


def in_metres(model: Model, metres_per_number: float) -> Model:
    """`model` with each of its file's numbers taken as so many metres."""
    vertices = model.vertices * (metres_per_number / model.scale)
    return replace(model, vertices=vertices, scale=metres_per_number, unit="m")
