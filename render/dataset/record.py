"""What a dataset of one object says of itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self


@dataclass(frozen=True)
class Record:
    """A dataset's attributes. Those with a default may be absent from the store."""

    name: str
    engine: str  # "direct", "cycles" or "import"
    scene: dict[str, Any]  # all that decides the pixels; see `Scene.settings`
    unit: str | None  # "m", or None where lengths are the model file's own numbers
    up: str
    views: str | None  # the view grid's spec; None for a list of poses
    light_grid: str | None  # the light grid's spec, if each image of a view has one light of it
    orthographic: bool
    # The next four are None for imported images.
    model_hash: str | None
    model_source: str | None  # a sample's name, or a reference; see `Dataset.original_model`
    center: list[float] | None  # of the model's bounding sphere
    radius: float | None
    versions: dict[str, str]
    format_version: int
    distortion: list[float] = field(default_factory=list)  # OpenCV's coefficients

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self:
        names = [each.name for each in fields(cls)]
        return cls(**{name: attributes[name] for name in names if name in attributes})

    @property
    def seed(self) -> int:
        """Of random views and lights."""
        return self.scene.get("seed", 0)

    @property
    def lights(self) -> str | None:
        """The spec of the lights; None for imported images."""
        return self.scene.get("lights")

    @property
    def imported(self) -> bool:
        return self.engine == "import"
