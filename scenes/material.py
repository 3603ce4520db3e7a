"""The Cook-Torrance parameters that a whole model shares."""

from dataclasses import dataclass

from ..core import EigenposeError


@dataclass(frozen=True)
class Material:
    roughness: float = 0.3  # RMS slope of the Beckmann distribution
    f0: float = 0.04  # Fresnel reflectance at normal incidence

    def __post_init__(self) -> None:
        if not 0.01 <= self.roughness <= 2:
            raise EigenposeError(f"roughness must be from 0.01 to 2, not {self.roughness}.")
        if not 0 <= self.f0 <= 1:
            raise EigenposeError(f"f0 must be from 0 to 1, not {self.f0}.")
