"""Makes overview.png: training views, eigenimages, and a pose found."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image

from eigenpose.decomposition import build_eigenspace, draw_pose, estimate
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene, srgb_from_linear

dataset = render_dataset(make_scene("sample:bracket"))
space = build_eigenspace(dataset)
views = [dataset[i]["image"] for i in np.random.default_rng(3).integers(len(dataset), size=9)]
view_tiles = [np.dstack([srgb_from_linear(view)] * 3) for view in views]
eigen_tiles = [
    colormaps["berlin"](0.5 + 0.5 * image / np.abs(image).max(), bytes=True)[..., :3]
    for image in space.eigenimages[0:18:2]
]

options = dict(lights="dir:0.4,-0.3,-1", lights_frame="camera", ambient=0.1, color=True, samples=16)
camera = dict(size=512, intrinsics=[1650, 1650, 255.5, 265])
query = render_dataset(make_scene("sample:bracket", views="ring:7@62", **options, **camera))[6]
[found] = estimate(space, [query["image"]], masks=[query["mask"]], intrinsics=query["K"])
with tempfile.TemporaryDirectory() as folder:
    draw_pose(space, found, query["image"], Path(folder, "pose.png"))
    drawn = np.asarray(Image.open(Path(folder, "pose.png")).resize((384, 384)))

sheets = [
    np.vstack([np.hstack(t[i : i + 3]) for i in (0, 3, 6)]) for t in (view_tiles, eigen_tiles)
]
gap = np.full((384, 8, 3), 255, np.uint8)
picture = np.hstack([sheets[0], gap, sheets[1], gap, drawn])
Image.fromarray(picture).save(Path(__file__).with_suffix(".png"), optimize=True)
