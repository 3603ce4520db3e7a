"""`eigenpose run`: from a model to a dataset, its eigenspace and a report."""

import argparse
from pathlib import Path

from ...core import EigenposeError
from ...scenes import make_scene
from ...scenes.options import OPTIONS
from ...scenes.request import overridden, read_request
from . import Outcome, build
from .flags import given_options
from .render import MODEL_HELP, add_scene_arguments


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
    from ...decomposition import check_build_options
    from ...decomposition.workflow import Stopwatch, train_and_test
    from ..report import check_report_output, write_report

    watch = Stopwatch()
    with watch.stage("load"):
        request = read_request(args.model, given_options(args, OPTIONS))
        if len(request.models) > 1:
            raise EigenposeError(
                f"{args.model} has {len(request.models)} models, and `run` takes one; for "
                "several, use `eigenpose render` and then `eigenpose build`."
            )
        options = overridden(request.build, build.build_options(args))
        check_build_options(options)
        in_color = {"color": True} if options.get("color") else {}
        scene = make_scene(request.models[0], **request.options | in_color)

    name, seconds = scene.model.name, watch.seconds
    folder = args.output or Path(f"eigenpose-{name}")
    check_report_output(report := folder / "report.html")
    dataset, space, unseen, evaluation, paths = train_and_test(
        scene, folder, options, watch, args.overwrite
    )
    paths["report"] = report
    with watch.stage("report"):
        write_report(
            space,
            report,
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
