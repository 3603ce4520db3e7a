"""From an eigenspace and an image to the object's pose."""

from .drawing import draw_pose
from .estimation import estimate
from .estimator import Estimator
from .evaluation import Evaluation, evaluate
from .results import Estimate, Failure, Pose

__all__ = [
    "Estimate",
    "Estimator",
    "Evaluation",
    "Failure",
    "Pose",
    "draw_pose",
    "estimate",
    "evaluate",
]
