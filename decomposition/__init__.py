"""Dataset to eigenspace to pose."""

from .build import build_eigenspace
from .eigenspace import Eigenspace, load_eigenspace

__all__ = ["Eigenspace", "build_eigenspace", "load_eigenspace"]
