"""Dataset to eigenspace to pose."""

from typing import TYPE_CHECKING, Any

from .arrays import decompose
from .build import build_eigenspace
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
from .healpix import (
    HealpixMaps,
    healpix_maps,
    interpolate_views,
    nested_from_ring,
    ring_from_nested,
)
from .manifolds import centroid_search, direct_search, illumination_manifolds, overlap_test
from .measures import energy_change, energy_recovery, power_spectrum, residue, subspace_criterion
from .normalize import Normalization
from .options import check_build_options
from .pose import Estimate, Estimator, Evaluation, Failure, Pose, draw_pose, estimate, evaluate
from .solvers.result import Decomposition
from .studies.comparison import Comparison, compare_builds, compare_eigenspaces
from .trajectories import Eigentrajectories, MotionGrid, TrajectoryRenderer

if TYPE_CHECKING:
    from .transformer import HarmonicPCA

__all__ = [
    "Comparison",
    "Decomposition",
    "Eigenspace",
    "Eigentrajectories",
    "Estimate",
    "Estimator",
    "Evaluation",
    "Failure",
    "FourierTransform",
    "HarmonicImages",
    "HarmonicPCA",
    "HarmonicSettings",
    "HealpixMaps",
    "HemisphericalTransform",
    "MotionGrid",
    "Normalization",
    "Pose",
    "SphericalTransform",
    "TrajectoryRenderer",
    "Transform",
    "WignerTransform",
    "build_eigenspace",
    "centroid_search",
    "check_build_options",
    "compare_builds",
    "compare_eigenspaces",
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
    "healpix_maps",
    "illumination_manifolds",
    "interpolate_views",
    "k_from_folds",
    "load_eigenspace",
    "nested_from_ring",
    "overlap_test",
    "power_spectrum",
    "residue",
    "ring_from_nested",
    "spherical_harmonics",
    "subspace_criterion",
    "transform_for",
    "wigner_d",
    "wigner_matrix",
]


def __getattr__(name: str) -> Any:
    if name != "HarmonicPCA":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .transformer import HarmonicPCA  # scikit-learn takes a second to import

    return HarmonicPCA
