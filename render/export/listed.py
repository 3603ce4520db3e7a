"""The files of an export whose manifest has no checksums, as version 0.1.0 wrote them.

That manifest has only the patterns of their names, but each format's own tables name every image.
"""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


def listed_files(folder: Path, manifest: dict[str, Any]) -> set[str]:
    names = set()
    with suppress(OSError, ValueError, KeyError, TypeError, csv.Error):
        patterns = set(manifest["files"])
        names = {pattern for pattern in patterns if "N" not in pattern}
        listed = {"png": _png, "bop": _bop, "nerf": _nerf}[manifest["layout"]](folder)
        names |= {name for name in listed if re.sub(r"[0-9]{6,}", "N", name) in patterns}
    return names


def _png(folder: Path) -> Iterator[str]:
    with (folder / "poses.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    # Ours are numbered from 0, which a row that the user added for `import` is unlikely to be.
    for name in (row[column] or "" for row in rows for column in ("file", "mask")):
        if (number := re.search(r"[0-9]+", name)) and int(number[0]) < len(rows):
            yield name


def _bop(folder: Path) -> Iterator[str]:
    yield "models/obj_000001.ply"
    scene = 0
    while (table := folder / f"train/{scene:06}/scene_gt.json").exists():
        names = [f"scene_{kind}.json" for kind in ("camera", "gt", "gt_info")]
        for image in range(len(json.loads(table.read_bytes()))):
            names += [f"{kind}/{image:06}.png" for kind in ("rgb", "gray", "depth")]
            names += [f"{kind}/{image:06}_000000.png" for kind in ("mask", "mask_visib")]
        yield from (f"train/{scene:06}/{name}" for name in names)
        scene += 1


def _nerf(folder: Path) -> Iterator[str]:
    for split in ("train", "val", "test"):
        for frame in json.loads((folder / f"transforms_{split}.json").read_bytes())["frames"]:
            yield f"{frame['file_path']}.png".removeprefix("./")
