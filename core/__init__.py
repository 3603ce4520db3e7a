"""What every package needs and none owns."""

from .calibration import Calibration, CameraSource, lens_for, load_calibration
from .capture import Capture, load_capture
from .color import linear_from_srgb, srgb_from_linear
from .errors import EigenposeError, EigenposeWarning
from .lens import Lens
from .rigid import Rigid

__all__ = [
    "Calibration",
    "CameraSource",
    "Capture",
    "EigenposeError",
    "EigenposeWarning",
    "Lens",
    "Rigid",
    "lens_for",
    "linear_from_srgb",
    "load_calibration",
    "load_capture",
    "srgb_from_linear",
]
