"""One offline HTML page that says whether an eigenspace can be trusted, and where it fails."""

import base64
import hashlib
import uuid
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from markupsafe import Markup

from ...core import EigenposeError
from ...decomposition import Eigenspace, load_eigenspace
from ...decomposition.pose import Evaluation
from ...render import Dataset
from . import failure_figures, training_figures
from .evidence import Trial, run_trial, training_dataset
from .figure import Figure
from .verdict import Verdict, judge

__all__ = ["Verdict", "check_report_output", "write_report"]

_SIGNATURE = '<meta name="generator" content="eigenpose">'


def check_report_output(path: Path) -> None:
    """Refuse a path that holds anything but one of our reports."""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(200)
        if not head or _SIGNATURE.encode() in head:
            return
    if path.exists():
        raise EigenposeError(
            f"{path} exists and is not an eigenpose report, so it is never replaced; "
            "choose another output."
        )


def write_report(
    space: Eigenspace | str | Path,
    path: str | Path,
    *,
    queries: Dataset | Sequence[Dataset] = (),
    evaluation: Evaluation | None = None,
    dataset: Dataset | None = None,
    timings: Mapping[str, float] | None = None,
) -> Verdict:
    """Write the report of an eigenspace, and return its verdict.

    `queries` are unseen views, and `evaluation` their result if there is one dataset and it is
    known. Without them, the test is the best that the training data allows. `dataset` is that
    data, if it is not where the eigenspace remembers it. `timings` are seconds by stage.
    """
    check_report_output(path := Path(path))
    space = space if isinstance(space, Eigenspace) else load_eigenspace(space)
    datasets = [training_dataset(training, dataset) for training in space.objects]
    queries = [queries] if isinstance(queries, Dataset) else queries or ()
    trial = run_trial(space, datasets, queries, [evaluation] if evaluation else [])
    verdict = judge(space, trial)
    names = [training.name for training in space.objects]
    page = _render(
        title=", ".join(names) if len(names) <= 5 else f"{names[0]} and {len(names) - 1} others",
        verdict=verdict,
        sections=_sections(space, datasets, trial),
        facts=_facts(space, timings or {}),
    )
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        draft.write_text(page, encoding="utf-8", errors="replace", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return verdict


def _sections(
    space: Eigenspace, datasets: Sequence[Dataset | None], trial: Trial
) -> dict[str, list[Figure]]:
    failures = list(failure_figures.maps(trial))
    if trial.queries:
        failures += [
            failure_figures.error_distribution(trial),
            *failure_figures.error_against_k(trial),
        ]
    failures += training_figures.illumination_overlap(space)
    if trial.queries:
        failures.append(failure_figures.worst(trial, trial.training or datasets))
    return {
        "Where it fails": failures,
        "What it was built from": [
            training_figures.contact_sheet(space, datasets),
            *training_figures.grids(space),
            training_figures.manifold(space),
        ],
        "What it holds": [
            training_figures.eigenimages(space),
            training_figures.energy(space),
            *training_figures.spectrum(space),
        ],
    }


def _facts(space: Eigenspace, timings: Mapping[str, float]) -> dict[str, str]:
    def each(key: str, absent: str) -> str:
        return ", ".join(dict.fromkeys(str(t.scene.get(key) or absent) for t in space.objects))

    height, width = space.normalization.shape
    return {
        "Training images": f"{len(space.coordinates):,}",
        "Views": each("views", "a list of poses"),
        "Lights": each("lights", "as photographed"),
        "Engine": each("engine", "none: imported"),
        "Method": f"{space.method}, {'centred' if space.centered else 'not centred'}",
        "Normalisation": space.normalization.mode,
        "Eigenimages": f"{space.k} of {width} \u00d7 {height}",
        **{f"Time to {stage}": f"{seconds:.1f} s" for stage, seconds in timings.items()},
    }


def _render(**content: Any) -> str:
    from jinja2 import Environment, StrictUndefined

    page, style, script = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "turn.js")
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(page).render(
        signature=Markup(_SIGNATURE),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("eigenpose"),
        **content,
    )
