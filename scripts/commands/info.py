"""`eigenpose info`: what a model, a dataset or an eigenspace holds."""

import argparse
from pathlib import Path
from typing import Any

from ...scenes import load_model
from ...scenes.options import OPTIONS
from ...scenes.values import parse_value
from . import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a model, a dataset or an eigenspace")
    for name in ("unit", "up"):
        parser.add_argument(f"--{name}", metavar=OPTIONS[name].form, help=OPTIONS[name].help)


def _model(args: argparse.Namespace) -> dict[str, Any]:
    given = {
        name: parse_value(name, value, OPTIONS)
        for name in ("unit", "up")
        if (value := getattr(args, name))
    }
    model = load_model(args.path, **given)
    return {
        "kind": "model",
        "triangles": len(model.faces),
        "extents": model.extents.tolist(),
        "center": model.center.tolist(),
        "radius": model.radius,
        "unit": model.unit,
        "up": model.up,
        "textures": len(model.textures),
    }


def _dataset(path: Path) -> dict[str, Any]:
    from ...render.dataset.store import Store

    store = Store(path)
    attrs, images = store.attrs, store.arrays["images"]
    missing = store.missing()
    damaged = store.damaged()
    return {
        "kind": "dataset",
        "complete": not missing and not damaged,
        "views": images.shape[0],
        "views_done": store.views_done(),
        "lights": images.shape[1],
        "size": [images.shape[3], images.shape[2]],
        "color": images.ndim == 5,
        "grid": attrs["views"],
        "missing_chunks": missing,
        "damaged_chunks": damaged,
        **{key: attrs[key] for key in ("unit", "engine", "format_version", "versions", "scene")},
    }


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_nested(item)}" for key, item in value.items())
    if isinstance(value, list):
        more = f" and {len(value) - 6} more" if len(value) > 6 else ""
        return ", ".join(map(_nested, value[:6])) + more or "none"
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _nested(value: Any) -> str:
    return f"({_text(value)})" if value and isinstance(value, dict | list) else _text(value)


def run(args: argparse.Namespace) -> Outcome:
    path = Path(args.path)
    if path.is_dir() or path.suffix == ".zarr":
        data = _dataset(path)
    elif path.suffix.lower() == ".npz" or (path.is_file() and not path.suffix):
        from ...decomposition import load_eigenspace

        data = {"kind": "eigenspace", **load_eigenspace(path).summary()}
    else:
        data = _model(args)
    rows = {key: value for key, value in data.items() if key != "scene"}
    rows |= {f"scene {key}": value for key, value in data.get("scene", {}).items()}
    width = max(map(len, rows))
    lines = [f"{key.replace('_', ' '):{width}}  {_text(value)}" for key, value in rows.items()]
    if not data.get("complete", True):
        lines.append("To finish or repair it, run the command that made it again.")
    return Outcome(data, "\n".join(lines))
