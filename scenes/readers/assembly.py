"""Meshes, each placed any number of times, joined into one model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.color import DEFAULT_COLOR
from ...core.limits import MAX_TRIANGLES, check_limit
from ..model import Channel, Model, Parameter, Texture

_PARAMETERS = ("roughness", "metalness", "coverage")  # fields of both `Finish` and `Model`


class Setting(NamedTuple):
    """One material's value for a `Parameter`."""

    factor: float = np.nan
    map: Channel | None = None
    uv_transform: np.ndarray | None = None  # (2, 3), affine
    uv: np.ndarray | None = None  # (n_faces, 3, 2), where the map does not use the mesh's own


class Finish(NamedTuple):
    """What is kept of a material."""

    color: Sequence[float] | np.ndarray = (DEFAULT_COLOR,) * 3  # linear RGB
    texture: Texture | None = None
    uv_transform: np.ndarray | None = None  # (2, 3), affine
    roughness: Setting | None = None
    metalness: Setting | None = None
    coverage: Setting | None = None

    @property
    def needs_uv(self) -> bool:
        settings = (getattr(self, name) for name in _PARAMETERS)
        return bool(self.texture) or any(setting and setting.map for setting in settings)


def share(factor: float | None, map: Channel | None = None, **mapping: Any) -> Setting | None:
    """A roughness or a metalness. With a map, the factor is 1 unless it is given."""
    if factor is None and map is None:
        return None
    return Setting(1.0 if factor is None else min(max(factor, 0), 1), map, **mapping)


def blended(opacity: float, stencil: Channel | None = None, **mapping: Any) -> Setting | None:
    """The coverage of a see-through material, which is drawn unless it is fully transparent."""
    return Setting(float(opacity > 0), stencil, **mapping) if stencil or opacity <= 0 else None


def check_triangles(count: int, path: Path) -> None:
    check_limit(f"triangles in {path}", count, MAX_TRIANGLES, "simplify the mesh")


def _transformed(uv: np.ndarray, transform: np.ndarray | None) -> np.ndarray:
    return uv if transform is None else uv @ transform[:, :2].T + transform[:, 2]


def _parameter(
    settings: list[Setting | None], ids: np.ndarray, mesh_uv: np.ndarray | None
) -> Parameter | None:
    if not any(settings):
        return None
    factors = np.array([(setting or Setting()).factor for setting in settings], np.float32)[ids]
    maps = tuple(dict.fromkeys(setting.map for setting in settings if setting and setting.map))
    if not maps:
        return Parameter(factors)
    uv, map_ids = np.full((len(ids), 3, 2), np.nan, np.float32), np.full(len(ids), -1)
    for i, setting in enumerate(settings):
        source = setting.uv if setting and setting.uv is not None else mesh_uv
        if setting and setting.map and source is not None:
            uv[ids == i] = _transformed(source[ids == i], setting.uv_transform)
            map_ids[ids == i] = maps.index(setting.map)
    unmapped = ~np.isfinite(uv).all(axis=(1, 2))
    uv[unmapped], map_ids[unmapped] = 0, -1
    return Parameter(factors, uv, map_ids, maps)


def with_parameters(mesh: Model, finishes: Sequence[Finish], ids: np.ndarray) -> Model:
    """`mesh` with the roughness, metalness and coverage of each face's finish."""
    settings = {name: [getattr(finish, name) for finish in finishes] for name in _PARAMETERS}
    return replace(mesh, **{name: _parameter(settings[name], ids, mesh.uv) for name in settings})


def painted(mesh: Model, finishes: Sequence[Finish], finish_ids: np.ndarray | None = None) -> Model:
    """`mesh` with each face's finish. A texture hides other colours; `mesh.colors` come next.

    Corners whose `colors` or `uv` are NaN have none.
    """
    n = len(mesh.faces)
    ids = np.zeros(n, int) if finish_ids is None else finish_ids
    mesh = with_parameters(mesh, finishes, ids)
    plain = np.array([finish.color for finish in finishes], np.float32)[ids, None]
    colors = np.repeat(plain, 3, axis=1)
    if mesh.colors is not None:
        np.copyto(colors, mesh.colors, where=~np.isnan(mesh.colors))
    textures = tuple(dict.fromkeys(f.texture for f in finishes if f.texture))
    if mesh.uv is None or not textures:
        return replace(mesh, colors=colors, uv=None)
    uv = mesh.uv.astype(np.float32)
    for i, finish in enumerate(finishes):
        if np.array_equal(finish.uv_transform, np.eye(2, 3)):  # type: ignore
            uv[slice(None) if finish_ids is None else ids == i] += 0  # the product leaves no -0
        elif finish.uv_transform is not None:
            uv[ids == i] = _transformed(uv[ids == i], finish.uv_transform)
    texture_ids = np.array([textures.index(f.texture) if f.texture else -1 for f in finishes])[ids]
    if not np.isfinite(uv).all():
        unmapped = ~np.isfinite(uv).all(axis=(1, 2))
        uv[unmapped], texture_ids[unmapped] = 0, -1
    np.copyto(colors, 1, where=(texture_ids >= 0)[:, None, None])
    return replace(mesh, colors=colors, uv=uv, texture_ids=texture_ids, textures=textures)


def _joined(
    name: str, placed: Sequence[tuple[Model, np.ndarray]], mirrored_order: list[int]
) -> Parameter | None:
    parts: list[Parameter | None] = [getattr(mesh, name) for mesh, _ in placed]
    if not any(parts):
        return None
    maps = {each: None for part in parts if part for each in part.maps}
    numbers = {each: i for i, each in enumerate(maps)}
    factors, uv, map_ids = [], [], []
    for part, (mesh, matrices) in zip(parts, placed, strict=True):
        n = len(mesh.faces)
        part = part or Parameter(np.full(n, np.nan, np.float32))
        factors += [part.factors] * len(matrices)
        if maps:
            own = np.zeros((n, 3, 2), np.float32) if part.uv is None else part.uv
            uv += [own[:, mirrored_order] if sign < 0 else own for sign in np.linalg.det(matrices)]
            renumbered = np.array([*(numbers[each] for each in part.maps), -1])
            ids = np.full(n, -1) if part.map_ids is None else renumbered[part.map_ids]
            map_ids += [ids] * len(matrices)
    if not maps:
        return Parameter(np.concatenate(factors))
    return Parameter(
        np.concatenate(factors), np.concatenate(uv), np.concatenate(map_ids), tuple(maps)
    )


def joined_parameters(
    placed: Sequence[tuple[Model, np.ndarray]], mirrored_order: list[int]
) -> dict[str, Any]:
    """The parameters of all the copies of all the meshes; a mirrored one's corners reordered."""
    return {name: _joined(name, placed, mirrored_order) for name in _PARAMETERS}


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
    model = Model(np.concatenate(vertices), faces, colors, uv, texture_ids, tuple(textures))
    return replace(model, **joined_parameters(placed, mirrored_order=[2, 1, 0]))


def unless_all_transparent(model: Model) -> Model:
    """For formats whose exporters disagree on whether 0 is clear or opaque: none means nothing."""
    if model.coverage and (model.coverage.factors == 0).all():
        return replace(model, coverage=replace(model.coverage, factors=model.coverage.factors + 1))
    return model


def in_metres(model: Model, metres_per_number: float) -> Model:
    """`model` with each of its file's numbers taken as so many metres."""
    vertices = model.vertices * (metres_per_number / model.scale)
    return replace(model, vertices=vertices, scale=metres_per_number, unit="m")
