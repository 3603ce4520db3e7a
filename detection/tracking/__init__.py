"""Following objects through a video."""

from .recording import track_video
from .tracker import Tracked, Tracker

__all__ = ["Tracked", "Tracker", "track_video"]
