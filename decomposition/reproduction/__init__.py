"""The experiments of Hoover's dissertation, rerun on any models."""

from .runner import EXPERIMENTS, Results, run_experiments
from .setup import PUBLISHED_SIZE, SMALL_SIZE, Setup

__all__ = ["EXPERIMENTS", "PUBLISHED_SIZE", "SMALL_SIZE", "Results", "Setup", "run_experiments"]
