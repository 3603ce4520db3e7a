"""Polygons and strips cut into triangles."""

import numpy as np


def clip_ears(points: np.ndarray, ring_ends: list[int]) -> np.ndarray:
    """Triangles of one polygon, wound as it is. `points` are its outline and then its holes."""
    import mapbox_earcut

    outline = points[: ring_ends[0]] - points[0]
    normal = np.cross(outline[:-1], outline[1:]).sum(axis=0)
    axis = np.abs(normal).argmax()
    flat = np.ascontiguousarray(points[:, [(axis + 1) % 3, (axis + 2) % 3]])
    found = mapbox_earcut.triangulate_float64(flat, np.array(ring_ends, np.uint32)).reshape(-1, 3)
    a, b, c = points[found.T]
    return found if np.cross(b - a, c - a).sum(0) @ normal > 0 else found[:, ::-1]


def _cut(outlines: np.ndarray) -> np.ndarray:
    """Triangles (n, size - 2, 3) of polygons (n, size, 3), as positions along each outline."""
    n, size = outlines.shape[:2]
    outlines = outlines - outlines[:, :1]
    fan = np.stack([np.zeros(size - 2, int), np.arange(1, size - 1), np.arange(2, size)], axis=1)
    blades = np.cross(outlines[:, 1:-1], outlines[:, 2:])
    normals = blades.sum(axis=1)
    folded = (np.einsum("nki,ni->nk", blades, normals) < 0).any(axis=1)
    triangles = np.tile(fan, (n, 1, 1))
    if size == 4:
        triangles[folded] = (fan + 1) % 4
    else:
        for i in np.flatnonzero(folded):
            found = clip_ears(outlines[i], [size])
            triangles[i, : len(found)], triangles[i, len(found) :] = found, 0
    return triangles


def _common_start(outlines: np.ndarray) -> np.ndarray:
    """Where to begin each outline so that a polygon and its double are cut alike; else at 0."""
    heights = np.einsum("nki,i->nk", outlines, [1, np.e, np.pi])  # skew, so that none tie
    ordered = np.sort(heights, axis=1)
    _, kinds, counts = np.unique(ordered.sum(axis=1), return_inverse=True, return_counts=True)
    return np.where(counts[kinds] > 1, heights.argmin(axis=1), 0)


def triangulate(
    vertices: np.ndarray, indices: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons, concave ones too, whose vertex `indices` follow one another.

    Returns each triangle's three positions in `indices`, and the polygon that it came from.
    A polygon of n vertices gives n - 2 triangles; points and lines give none.
    """
    check_indices(indices, len(vertices))
    if (sizes == 3).all():
        return np.arange(len(indices)).reshape(-1, 3), np.arange(len(sizes))
    sizes = sizes.astype(np.int64)
    counts = np.maximum(sizes - 2, 0)
    starts, rows = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    corners = np.empty((counts.sum(), 3), np.int64)
    for size in np.unique(sizes[counts > 0]):
        first, around = starts[sizes == size, None], np.arange(size)
        turn = _common_start(vertices.take(indices[first + around], axis=0))[:, None]
        cut = _cut(vertices.take(indices[first + (around + turn) % size], axis=0))
        cut = first[..., None] + (cut + turn[..., None]) % size
        corners[rows[sizes == size, None] + np.arange(size - 2)] = cut
    return corners, np.repeat(np.arange(len(sizes)), counts)


def strip_triangles(indices: np.ndarray) -> np.ndarray:
    """The triangles of a strip, all wound alike."""
    triangles = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=1)
    triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def check_indices(indices: np.ndarray, n_vertices: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < n_vertices:
        raise ValueError(f"a face names a vertex that is not among its {n_vertices:,}")
