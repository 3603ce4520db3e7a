"""An export's folder: it appears whole or not at all, and only ever replaces another export."""

import json
from pathlib import Path
from typing import Any

MANIFEST = "eigenpose-export.json"
_FORMAT = "eigenpose-export"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """What the export in `folder` says of itself, or None if that is not one of ours."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return manifest if manifest["format"] == _FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
