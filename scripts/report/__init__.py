"""One offline HTML page that says whether an eigenspace can be trusted, and where it fails."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core import EigenposeError
from ...decomposition import Eigenspace, load_eigenspace
from ...decomposition.build import DatasetLike, as_datasets
from ...decomposition.pose import Evaluation
from ...decomposition.studies.trial import Trial, run_trial, training_dataset
from ...render import Dataset
from ...render.dataset import as_dataset
from ...render.generating import GeneratedDataset, is_generated, open_generated
from . import failure_figures, training_figures
from .figure import Figure
from .generated import generated_content
from .page import REPORT_FILE, Content, write_page
from .verdict import Verdict, judge
from .viewer import viewer

__all__ = ["Verdict", "check_report_output", "write_report"]

check_report_output = REPORT_FILE.check


def write_report(
    space: Eigenspace | GeneratedDataset | str | Path,
    path: str | Path,
    *,
    queries: DatasetLike | Sequence[DatasetLike] = (),
    evaluation: Evaluation | None = None,
    dataset: DatasetLike | None = None,
    timings: Mapping[str, float] | None = None,
) -> Verdict:
    """Write the report of an eigenspace, or of generated scenes, and return its verdict.

    `queries` are unseen views, and `evaluation` their result if there is one dataset and it is
    known. Without them, the test is the best that the training data allows. `dataset` is that
    data, if it is not where the eigenspace remembers it. `timings` are seconds by stage.
    """
    check_report_output(path := Path(path))
    if isinstance(space, str | Path) and is_generated(space):
        space = open_generated(space)
    if isinstance(space, GeneratedDataset):
        if queries or evaluation or dataset:
            raise EigenposeError("--queries tests an eigenspace; generated scenes take none.")
        write_page(content := generated_content(space), path)
        return content.verdict
    space, given = load_eigenspace(space), None if dataset is None else as_dataset(dataset)
    datasets = [training_dataset(training, given) for training in space.objects]
    tests = [] if queries is None or queries in ((), []) else as_datasets(queries)
    trial = run_trial(space, datasets, tests, [evaluation] if evaluation else [])
    names = [training.name for training in space.objects]
    content = Content(
        "Can I trust this eigenspace, and where will it fail?",
        ", ".join(names) if len(names) <= 5 else f"{names[0]} and {len(names) - 1} others",
        judge(space, trial),
        _sections(space, datasets, trial),
        _facts(space, timings or {}),
    )
    write_page(content, path)
    return content.verdict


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
            viewer(space),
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
        "Subspace": space.subspace,
        "Normalisation": space.normalization.mode,
        "Eigenimages": f"{space.k} of {width} \u00d7 {height}"
        + ", in colour" * space.normalization.color,
        **{f"Time to {stage}": f"{seconds:.1f} s" for stage, seconds in timings.items()},
    }
