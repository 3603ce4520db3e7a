"""`eigenpose report`."""

import argparse

from . import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "space", metavar="SPACE|DATASET", help="an eigenspace file, or generated scenes"
    )
    parser.add_argument("-o", "--output", metavar="FILE.html", required=True)
    parser.add_argument(
        "--queries",
        metavar="DATASET",
        nargs="+",
        default=[],
        help="unseen views to test on (by default, new renders or held-out training views)",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ...render.generating import is_generated
    from ..report import write_report

    verdict = write_report(args.space, args.output, queries=args.queries)
    summary = f"{verdict.answer} {verdict.sentence}"
    question = "Ready to train on?" if is_generated(args.space) else "Can it be trusted?"
    text = f"{question} {summary}\nReport: {args.output}"
    plain = text.replace("\u00a0", " ").replace("\u00b0", " degrees")
    return Outcome({"report": args.output, "verdict": verdict.tone, "summary": summary}, plain)
