"""Whole photographs and videos to poses."""

from .batches import ImageResult, detect_files
from .bop import BopResult, detect_bop
from .bop_scores import score_bop
from .detector import Detection, Detector
from .tracking import Tracked, Tracker, track_video

__all__ = [
    "BopResult",
    "Detection",
    "Detector",
    "ImageResult",
    "Tracked",
    "Tracker",
    "detect_bop",
    "detect_files",
    "score_bop",
    "track_video",
]
