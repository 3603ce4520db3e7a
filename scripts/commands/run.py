"""`eigenpose run`: from a model to a dataset, its eigenspace and a report."""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core import EigenposeError
from ...scenes import make_scene
from . import Outcome, build
from .render import MODEL_HELP, add_scene_arguments, models_and_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        default="sample:bracket",
        help=f"{MODEL_HELP} (the default is the bracket)",
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help="where the files go (eigenpose-NAME)"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the results of another scene in DIR"
    )
    add_scene_arguments(parser)
    build.add_build_arguments(parser.add_argument_group("eigenspace"))


def run(args: argparse.Namespace) -> Outcome:
    seconds: dict[str, float] = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    with stage("load"):
        models, options, _ = models_and_options(args)
        if len(models) > 1:
            raise EigenposeError(
                f"{args.model} has {len(models)} models, and `run` takes one; for several, use "
                "`eigenpose render` and then `eigenpose build`."
            )
        scene = make_scene(models[0], **options)

        from ...decomposition import build_eigenspace, evaluate
        from ...decomposition.archive import check_output
        from ...render import render_dataset
        from ..report import check_report_output, write_report

    name = scene.model.name
    folder = args.output or Path(f"eigenpose-{name}")
    paths = {
        "dataset": folder / f"{name}.zarr",
        "unseen": folder / "unseen" / f"{name}.zarr",
        "eigenspace": folder / f"{name}.npz",
        "report": folder / "report.html",
    }
    check_output(paths["eigenspace"])
    check_report_output(paths["report"])
    with stage("render"):
        dataset = render_dataset(scene, paths["dataset"], overwrite=args.overwrite)
    with stage("build"):
        space = build_eigenspace(dataset, **build.build_options(args))
        space.save(paths["eigenspace"])
    with stage("evaluate"):
        unseen = render_dataset(scene.unseen(), paths["unseen"], overwrite=args.overwrite)
        evaluation = evaluate(space, unseen)
    with stage("report"):
        write_report(
            space,
            paths["report"],
            queries=unseen,
            evaluation=evaluation,
            dataset=dataset,
            timings=dict(seconds),
        )

    errors = evaluation.summary()
    lines = [
        f"{name}: {len(dataset):,} images ({scene.grid.spec}), k = {space.k}, "
        f"{100 * space.energy[-1]:.1f} % of the energy",
        f"time     {', '.join(f'{stage} {value:.1f} s' for stage, value in seconds.items())}",
        f"pose     median error {errors['median_deg']:.2f} degrees on {len(unseen)} unseen views, "
        f"{100 * errors['within_5_deg']:.0f} % within 5",
        f"files    {paths['dataset']}, {paths['eigenspace']}",
        f"report   {paths['report']}",
    ]
    if errors["ambiguous"] > 0.5:  # the angle then says little: it punishes equivalent poses
        lines[2] += (
            f"\n         several poses fit {100 * errors['ambiguous']:.0f} % of them, as for a "
            f"symmetric part; median surface error {100 * errors['median_surface_error']:.2f} %"
        )
    data = {
        "object": name,
        "images": len(dataset),
        "k": space.k,
        "energy": float(space.energy[-1]),
        "evaluation": errors,
        "seconds": seconds,
        **{key: str(path) for key, path in paths.items()},
    }
    return Outcome(data, "\n".join(lines))
