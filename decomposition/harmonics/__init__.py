"""Harmonic bases and transforms, and the published eigenspace algorithms built on them."""
