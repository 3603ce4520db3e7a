"""From an eigenspace and an image to the object's pose."""

from .drawing import draw_pose
from .estimation import estimate
from .evaluation import Evaluation, evaluate
from .results import Estimate, Pose

__all__ = ["Estimate", "Evaluation", "Pose", "draw_pose", "estimate", "evaluate"]
