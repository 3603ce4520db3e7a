"""What a stored dataset holds, and what state it is in."""

from pathlib import Path
from typing import Any

from .contents import VIEWS_FORMAT
from .metadata import damaged_groups
from .record import Record
from .store import Store


def describe_store(path: str | Path) -> dict[str, Any]:
    """As plain data, for a dataset of any kind, finished or not. Verifies every checksum.

    It is `damaged` if a chunk fails its checksum, or has gone since it was finished.
    """
    store = Store(Path(path))
    missing, failed = store.missing(), store.damaged() + damaged_groups(store)
    facts = {
        "kind": "dataset" if store.format == VIEWS_FORMAT else "generated scenes",
        "complete": not missing and not failed,
        "damaged": bool(failed) or store.has_lost_chunks(),
    }
    if store.format == VIEWS_FORMAT:
        record = Record.from_attributes(store.attrs)
        n_views, n_lights, height, width, *channels = store.arrays["images"].shape
        facts |= {"views": n_views, "views_done": store.views_done(), "lights": n_lights}
        facts |= {"size": [width, height], "color": bool(channels), "grid": record.views}
        facts |= {"unit": record.unit, "engine": record.engine}
    else:
        facts |= {"images": store.n_views, "images_done": store.views_done()}
    facts |= {"missing_chunks": missing, "damaged_chunks": failed}
    return facts | {key: store.attrs[key] for key in ("format_version", "versions", "scene")}
