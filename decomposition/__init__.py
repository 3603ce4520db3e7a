"""Dataset to eigenspace to pose."""

from .build import build_eigenspace, decompose
from .eigenspace import Eigenspace, load_eigenspace
from .folds import fold_clearance, k_from_folds
from .harmonics.functions import fourier_matrix, spherical_harmonics, wigner_d, wigner_matrix
from .harmonics.illumination import HarmonicImages, harmonic_images
from .harmonics.plans import HarmonicSettings
from .harmonics.transforms import (
    FourierTransform,
    HemisphericalTransform,
    SphericalTransform,
    Transform,
    WignerTransform,
    transform_for,
)
from .manifolds import centroid_search, direct_search, illumination_manifolds, overlap_test
from .measures import energy_change, energy_recovery, power_spectrum, residue, subspace_criterion
from .normalize import Normalization
from .options import check_build_options
from .pose import Estimate, Evaluation, Pose, draw_pose, estimate, evaluate
from .solvers.result import Decomposition

__all__ = [
    "Decomposition",
    "Eigenspace",
    "Estimate",
    "Evaluation",
    "FourierTransform",
    "HarmonicImages",
    "HarmonicSettings",
    "HemisphericalTransform",
    "Normalization",
    "Pose",
    "SphericalTransform",
    "Transform",
    "WignerTransform",
    "build_eigenspace",
    "centroid_search",
    "check_build_options",
    "decompose",
    "direct_search",
    "draw_pose",
    "energy_change",
    "energy_recovery",
    "estimate",
    "evaluate",
    "fold_clearance",
    "fourier_matrix",
    "harmonic_images",
    "illumination_manifolds",
    "k_from_folds",
    "load_eigenspace",
    "overlap_test",
    "power_spectrum",
    "residue",
    "spherical_harmonics",
    "subspace_criterion",
    "transform_for",
    "wigner_d",
    "wigner_matrix",
]
