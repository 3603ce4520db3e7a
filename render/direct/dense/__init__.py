"""The same hits and shadows, for meshes whose faces outnumber the samples.

Most of such a mesh's faces meet no ray. So the loops here take a cluster's sixteen faces at once,
where the usual ones take sixteen of a face's lines or points, and pass over hidden clusters
without reading them. Smaller meshes never compile these loops.
"""

from .groups import Groups, pack_groups
from .raster import nearest_faces, rasterize
from .shadows import cast_shadows

__all__ = ["Groups", "cast_shadows", "nearest_faces", "pack_groups", "rasterize"]
