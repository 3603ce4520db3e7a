"""Makes scenes.jpg, the README's picture: generated scenes, a row for each layout."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from eigenpose.render import generate_dataset
from eigenpose.render.generating import labelled_picture
from eigenpose.scenes.staging import SHAPE_KINDS, random_shape

WIDTH, HEIGHT = 400, 300
models = ["sample:bracket", "sample:mug"]
for seed, kind in enumerate(SHAPE_KINDS, 11):
    shape = random_shape(seed, kind)
    models.append(replace(shape, vertices=shape.vertices * 0.065 / shape.radius, name=kind))
rows = []
for seed, layout in enumerate(("table", "pile", "floating"), 1):
    options = dict(images=4, objects="6:10", views_per_arrangement=1, framing="0.7:0.9", blur=0)
    scenes = generate_dataset(models, layout=layout, seed=seed, **options)
    tiles = [Image.fromarray(scenes.image(i)).resize((WIDTH, HEIGHT)) for i in range(3)]
    rows.append(np.hstack([*map(np.asarray, tiles), labelled_picture(scenes, 3, WIDTH)]))
sheet = Image.fromarray(np.vstack(rows))
sheet.save(Path(__file__).with_suffix(".jpg"), quality=80, optimize=True, subsampling=0)
