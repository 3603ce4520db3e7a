"""`eigenpose compare`: several eigenspaces, or several ways to build one, on the same views."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from ...scenes.options import OPTIONS
from ...scenes.request import overridden, read_request
from . import Outcome
from .build import parse_k
from .flags import add_options, given_options

_SCENE_OPTIONS = {name: option for name, option in OPTIONS.items() if name != "views"}


def _several(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [parse(word.strip()) for word in text.split(",") if word.strip()]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="SPACE|MODEL",
        help="eigenspace files, or one model or scene file to build eigenspaces of",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("comparison.png"),
        metavar="FILE.png",
        help="the plot (comparison.png)",
    )
    parser.add_argument(
        "--queries", nargs="+", metavar="DATASET", help="the test images (new renders)"
    )
    group = parser.add_argument_group("what to vary; every combination is tested")
    for flag, parse, form, words in (
        ("--k", parse_k, "N,...", "numbers of eigenimages, or folds"),
        ("--views", str.lower, "GRID,...", "grids, such as healpix:8,gl:16"),
        ("--method", str.lower, "NAME,...", "some of auto, harmonic and svd"),
        ("--subspace", str.lower, "NAME,...", "principal, discriminative or both"),
    ):
        group.add_argument(
            flag,
            type=_several(parse),
            nargs="+",
            action="extend",
            default=[],
            metavar=form,
            help=words,
        )
    add_options(
        parser.add_argument_group("scene, for a model (defaults in brackets)"), _SCENE_OPTIONS
    )


def run(args: argparse.Namespace) -> Outcome:
    from ...decomposition import compare_builds, compare_eigenspaces
    from ...decomposition.archive import is_eigenspace
    from ..comparison import comparison_plot, comparison_table
    from ..plots import PLOT_FILE, save_plot

    if args.output.suffix.lower() != ".png":
        raise EigenposeError(f"The plot is a PNG file, so end {args.output} in .png.")
    PLOT_FILE.check(args.output)
    names = "views", "method", "subspace", "k"
    varied: dict[str, Any] = {
        name: [each for some in getattr(args, name) for each in some] for name in names
    }
    options, first = given_options(args, _SCENE_OPTIONS), Path(args.inputs[0])
    if len(args.inputs) > 1 or first.suffix.lower() == ".npz" or is_eigenspace(first):
        if fixed := [name for name in names[:3] if varied[name]] + list(options):
            raise EigenposeError(
                f"--{fixed[0].replace('_', '-')} cannot change eigenspaces that are built "
                "already; give one model in their place."
            )
        result = compare_eigenspaces(args.inputs, k=varied["k"], queries=args.queries)
    else:
        request = read_request(args.inputs[0], options)
        if len(request.models) > 1:
            raise EigenposeError(f"{first} has several models, and `compare` takes one.")
        build = overridden(request.build, {"k": 1}) if varied["k"] else request.build
        scene: dict[str, Any] = request.options | ({"color": True} if build.get("color") else {})
        own_views = scene.pop("views", ())
        varied["views"] = varied["views"] or own_views
        result = compare_builds(
            request.models[0], **varied, queries=args.queries, build=build, **scene
        )
    save_plot(comparison_plot(result), args.output, dpi=110)
    data = result._asdict() | {"rows": [row._asdict() for row in result.rows]}
    return Outcome(
        data | {"plot": str(args.output)}, f"{comparison_table(result)}\nPlot: {args.output}"
    )
