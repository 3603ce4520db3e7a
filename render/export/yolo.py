"""Ultralytics' layout for detection: a text file of visible boxes for each image."""

import textwrap
import warnings
from operator import truediv

import numpy as np

from ...core import EigenposeWarning
from ...core.png import encode_png
from .folder import Draft, Files
from .source import Source, as_rgb

_HELD_OUT_SHARE = 0.1


def write(source: Source, draft: Draft) -> None:
    import yaml

    held_out, size = _held_out(source), source.shape[::-1] * 2
    indices = {object_id: index for index, object_id in enumerate(source.classes)}

    def write_task(task: slice, files: Files) -> None:
        for frame in source.frames(task):
            name = f"{'val' if held_out[frame.number] else 'train'}/{frame.number:06}"
            files.write(f"images/{name}.png", encode_png(as_rgb(frame.image)))
            lines = []
            for _, object_id, (x, y, width, height) in frame.seen():
                box = map(truediv, (x + width / 2, y + height / 2, width, height), size)
                lines.append("{} {:.7f} {:.7f} {:.7f} {:.7f}\n".format(indices[object_id], *box))
            files.write(f"labels/{name}.txt", "".join(lines).encode())

    list(draft.each(source.tasks, write_task))
    # Without a `path`, the folders are taken from beside this file, wherever it is moved.
    data = {
        "train": "images/train",
        "val": "images/val" if held_out.any() else "images/train",
        "nc": len(indices),
        "names": dict(enumerate(source.classes.values())),
    }

    class Dumper(yaml.SafeDumper):
        """Quotes all text, since readers of YAML 1.1 and 1.2 differ on what `1e3` or `no` is."""

    tag = yaml.SafeDumper.DEFAULT_SCALAR_TAG
    Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar(tag, text, '"'))
    quoted = yaml.dump(data.pop("names"), Dumper=Dumper, allow_unicode=True, width=2**30)
    text = yaml.safe_dump(data, sort_keys=False) + "names:\n" + textwrap.indent(quoted, "  ")
    draft.write("data.yaml", text.encode())


def _held_out(source: Source) -> np.ndarray:
    """Which images are for validation: those of a tenth of the groups, evenly spaced."""
    groups = np.unique(source.groups)
    if len(groups) == 1:
        warnings.warn(
            f"{source.name} has one arrangement or view, so none can be held out, and data.yaml "
            "validates on the training images; make more images.",
            EigenposeWarning,
            stacklevel=1,
        )
        return np.zeros(len(source.groups), bool)
    count = max(1, round(_HELD_OUT_SHARE * len(groups)))
    return np.isin(source.groups, groups[np.arange(1, count + 1) * len(groups) // count - 1])
