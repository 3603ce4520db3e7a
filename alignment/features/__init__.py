"""How well poses explain a photograph, in numbers that mean the same for any object."""

from .measuring import Measures, measure
from .tallies import FULL, QUICK, Detail

__all__ = ["FULL", "QUICK", "Detail", "Measures", "measure"]
