"""Cluttered, labelled scenes: from models to a dataset, and reading that dataset."""

from .labels import Labels

__all__ = ["Labels"]
