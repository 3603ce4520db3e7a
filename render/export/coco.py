"""COCO's layout: images, and one JSON file of visible boxes and run-length masks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.png import encode_png
from .folder import Draft, Files, as_json
from .source import Source, as_rgb


def write(source: Source, draft: Draft) -> None:
    height, width = source.shape

    def write_task(task: slice, files: Files) -> list[dict[str, Any]]:
        annotations = []
        for frame in source.frames(task):
            files.write(f"images/{frame.number:06}.png", encode_png(as_rgb(frame.image)))
            for value, object_id, box in frame.seen():
                runs = _runs(frame.instances[:, box[0] : box[0] + box[2]] == value, box[0], width)
                annotations.append(
                    {
                        "image_id": frame.number,
                        "category_id": object_id,
                        "bbox": box,
                        "area": int(runs[1::2].sum()),
                        "iscrowd": 0,
                        "segmentation": {"size": [height, width], "counts": _packed(runs)},
                    }
                )
        return annotations

    heading = {
        "info": {"description": source.name},
        "licenses": [],
        "categories": [
            {"id": object_id, "name": name, "supercategory": "object"}
            for object_id, name in source.classes.items()
        ],
        "images": [
            {"id": number, "file_name": f"{number:06}.png", "width": width, "height": height}
            for number in range(len(source.groups))
        ],
    }

    def pieces() -> Iterator[bytes]:
        yield as_json(heading)[:-1] + b', "annotations": ['
        # Ids start at 1, since COCO's evaluation takes a match with 0 for no match.
        first = 1
        for some in draft.each(source.tasks, write_task):
            numbered = enumerate(some, first)
            yield b"".join(b",\n"[i == 1 :] + as_json({"id": i, **each}) for i, each in numbered)
            first += len(some)
        yield b"]}\n"

    draft.write("annotations.json", pieces())


def _runs(columns: np.ndarray, left: int, width: int) -> np.ndarray:
    """Lengths of the runs of 0 and of 1 in turn, down each column, of a mask that is `width` wide
    and empty but for `columns` from `left` on."""
    height, flat = len(columns), np.zeros(columns.size + 2, bool)
    flat[1:-1].reshape(-1, height)[:] = columns.T
    changes = (flat[1:] != flat[:-1]).nonzero()[0] + left * height
    ends = np.concatenate([[0], changes, [width * height]])
    runs = ends[1:] - ends[:-1]
    return runs if runs[-1] else runs[:-1]


def _packed(runs: np.ndarray) -> str:
    """COCO's text form. From the fourth on, a run is given as its change from the last but one.
    Each number takes five bits a character, lowest first and signed, with 32 added if more follow.
    """
    values = runs.astype(np.int64)
    values[3:] -= runs[1:-2]
    n_places = int(np.abs(values).max()).bit_length() // 5 + 1
    shifted = values[:, None] >> 5 * np.arange(n_places)
    more, used = (shifted >= 16) | (shifted < -16), np.ones(shifted.shape, bool)
    used[:, 1:] = more[:, :-1]
    return (ord("0") + (shifted & 31) + 32 * more)[used].astype(np.uint8).tobytes().decode()
