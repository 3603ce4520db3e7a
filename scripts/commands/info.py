"""`eigenpose info`: what a model, a dataset or an eigenspace holds."""

import argparse
from pathlib import Path
from typing import Any

from ...scenes.options import OPTIONS
from ...scenes.values import parse_values, pick
from . import Outcome
from .flags import add_options, given_options

_OPTIONS = pick(OPTIONS, "unit", "up")
_ONLY_IN_JSON = ("scene", "classes", "symmetries_discrete", "symmetries_continuous")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a model, a dataset or an eigenspace")
    parser.add_argument(
        "--picture", metavar="PATH", type=Path, help="save a sheet of a dataset's images, as .png"
    )
    add_options(parser, _OPTIONS)


def _describe(args: argparse.Namespace) -> dict[str, Any]:
    path = Path(args.path)
    if path.is_dir() or path.suffix == ".zarr":
        from ...render.describing import describe_dataset

        return describe_dataset(path)
    if path.suffix.lower() == ".npz" or (path.is_file() and not path.suffix):
        from ...decomposition import load_eigenspace

        return {"kind": "eigenspace", **load_eigenspace(path).summary()}
    from ...scenes.description import describe_model

    return describe_model(args.path, **parse_values(given_options(args, _OPTIONS), _OPTIONS))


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
    if args.picture:
        from ...alignment.drawing import save_picture
        from ...render.describing import sheet_of

        save_picture(args.picture, sheet_of(args.path), [])
    data = _describe(args)
    generated = data["kind"] == "generated scenes"
    rows = {key: value for key, value in data.items() if key not in _ONLY_IN_JSON}
    if not generated:  # whose settings would fill the screen
        rows |= {f"scene {key}": value for key, value in data.get("scene", {}).items()}
    rows = {key.replace("_", " "): value for key, value in rows.items()}
    rows |= {f"class {name}": facts for name, facts in data.get("classes", {}).items()}
    width = max(map(len, rows))
    lines = [f"{key:{width}}  {_text(value)}" for key, value in rows.items()]
    if not data.get("complete", True):
        lines.append("To finish or repair it, run the command that made it again.")
    elif generated and not args.picture:
        lines.append("To see some of the images with their labels, add --picture sheet.png.")
    return Outcome(data, "\n".join(lines), failed=data.get("damaged", False))
