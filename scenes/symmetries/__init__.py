"""The turns that leave a model looking the same, found from its shape and colours."""

from pathlib import Path
from weakref import WeakKeyDictionary

from ..model import Model
from ..readers import load_model
from .group import Symmetries

__all__ = ["Symmetries", "find_symmetries"]

_found: WeakKeyDictionary[Model, dict[bool, Symmetries]] = WeakKeyDictionary()


def find_symmetries(model: Model | str | Path, *, colors: bool = True) -> Symmetries:
    """A model's symmetries, in its own frame and unit. Without `colors`, those of its shape."""
    from .search import search

    model = model if isinstance(model, Model) else load_model(model)
    known = _found.setdefault(model, {})
    if colors not in known:
        known[colors] = search(model, colors)
    return known[colors]
