"""What every package needs and none owns."""

from .color import linear_from_srgb, srgb_from_linear
from .errors import EigenposeError, EigenposeWarning
from .lens import Lens
from .rigid import Rigid

__all__ = [
    "EigenposeError",
    "EigenposeWarning",
    "Lens",
    "Rigid",
    "linear_from_srgb",
    "srgb_from_linear",
]
