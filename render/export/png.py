"""Images, masks and a poses CSV, which `import` reads back."""

from pathlib import Path

from ...core.image_files import encode_png
from ..importing.pose_table import PoseTable, write_pose_table
from .mesh import write_ply
from .pixels import Source


def write(source: Source, folder: Path) -> None:
    dataset, lens = source.dataset, source.dataset.lens
    endings = [f"_{light:06}" for light in range(dataset.n_lights)]
    endings = endings if len(endings) > 1 else [""]
    files = [f"images/{view:06}{end}.png" for view in range(dataset.n_views) for end in endings]
    masks = [f"masks/{view:06}.png" for view in range(dataset.n_views)]

    def write_chunk(views: slice) -> None:
        for view in source.views(views):
            (folder / masks[view.number]).write_bytes(encode_png(view.mask))
            for index, image in enumerate(view.images, view.number * dataset.n_lights):
                (folder / files[index]).write_bytes(encode_png(image))

    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    list(source.each_chunk(write_chunk))
    if "model/faces" in dataset.arrays:
        write_ply(folder / "model.ply", dataset)
    intrinsics = lens and (lens.fx, lens.fy, lens.cx, lens.cy)
    table = PoseTable(files, masks, dataset.camera_from_object, intrinsics)
    write_pose_table(folder / "poses.csv", table)
