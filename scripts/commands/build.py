"""`eigenpose build`: datasets to an eigenspace file."""

import argparse
from pathlib import Path
from typing import Any

from . import Outcome


def parse_k(text: str) -> int | str:
    try:
        return "folds" if text.lower() == "folds" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a whole number or folds, not {text!r}") from None


def add_build_arguments(parser: Any, color_flag: str = "--color-eigenspace") -> None:
    """The flags that `run` shares, added to a parser or to a group of one."""
    parser.add_argument(
        "--method",
        type=str.lower,
        choices=("auto", "harmonic", "svd"),
        help="auto (the default): the fastest, within 0.05 points of exact; "
        "harmonic: the published algorithm for the grid; svd: exact",
    )
    parser.add_argument(
        "--normalize",
        type=str.lower,
        choices=("full", "intensity", "none"),
        help="full (the default) evens out scale and intensity",
    )
    parser.add_argument(
        "--subspace",
        type=str.lower,
        choices=("principal", "discriminative"),
        help="principal (the default): the most energy; discriminative: the most change with "
        "pose against that with light, for a set with a sphere of lights",
    )
    rule = parser.add_mutually_exclusive_group()
    rule.add_argument(
        "--k",
        type=parse_k,
        metavar="N",
        help="keep N eigenimages; folds: the fewest that keep distant poses apart",
    )
    rule.add_argument(
        "--energy", type=float, metavar="MU", help="keep enough to recover this share, such as 0.9"
    )
    rule.add_argument(
        "--energy-step",
        type=float,
        metavar="EPS",
        help="stop at the first that adds this share or less, such as 0.01",
    )
    parser.add_argument(
        "--keep-ties",
        action="store_true",
        default=None,
        help="never stop between equally strong eigenimages",
    )
    parser.add_argument(
        "--no-center",
        dest="center",
        action="store_false",
        default=None,
        help="do not subtract the mean image",
    )
    parser.add_argument(
        color_flag,
        dest="color_eigenspace",
        action="store_true",
        default=None,
        help="make colour eigenimages, which tell hues apart",
    )


def build_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those of the flags that were given, as keywords of `build_eigenspace`."""
    names = ("method", "normalize", "subspace", "k", "energy", "energy_step", "keep_ties", "center")
    options = {name: getattr(args, name) for name in names} | {"color": args.color_eigenspace}
    return {name: value for name, value in options.items() if value is not None}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DATASET", help="one per object")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="SPACE", help="a .npz")
    add_build_arguments(parser, color_flag="--color")
    harmonic = parser.add_argument_group("within --method harmonic")
    harmonic.add_argument(
        "--inner-energy",
        type=float,
        metavar="MU",
        help="the share kept of each Fourier series on a ring (0.95)",
    )
    harmonic.add_argument(
        "--max-degree", type=int, metavar="L", help="of the harmonics of the pose (the grid's own)"
    )
    harmonic.add_argument(
        "--light-degree", type=int, default=2, metavar="L", help="of those of the light (2)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the passes on a Dask cluster")


def run(args: argparse.Namespace) -> Outcome:
    from ...decomposition import HarmonicSettings, build_eigenspace
    from ...decomposition.archive import check_output

    check_output(args.output)
    space = build_eigenspace(
        args.datasets,
        **build_options(args),
        harmonic=HarmonicSettings(args.inner_energy, args.max_degree, args.light_degree),
        scheduler=args.scheduler,
    )
    space.save(args.output)
    return Outcome(
        {"path": str(args.output), **space.summary()},
        f"{args.output}: {space.k} eigenimages of {len(space.coordinates):,} images recover "
        f"{100 * space.energy[-1]:.2f} % of the energy ({space.method}).",
    )
