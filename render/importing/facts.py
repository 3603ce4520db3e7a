"""What an import adds to a dataset's record of its scene, and an eigenspace keeps."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class ImportFacts(NamedTuple):
    anticlockwise: bool = False  # the user's azimuths are the negatives of the dataset's
    whole_frames: bool = False  # no background was removed

    @classmethod
    def of(cls, scene: Mapping[str, Any]) -> "ImportFacts":
        return cls(scene.get("turntable") == "anticlockwise", bool(scene.get("whole frames")))

    def as_scene(self) -> dict[str, Any]:
        """Without the defaults, so that an import that has them is the scene that it always was."""
        turntable = {"turntable": "anticlockwise"} if self.anticlockwise else {}
        return {**turntable, **({"whole frames": True} if self.whole_frames else {})}
