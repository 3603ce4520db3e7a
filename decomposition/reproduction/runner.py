"""Running the experiments over a folder, and keeping each result as soon as it is known."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core import EigenposeError, EigenposeWarning
from ...core.replacing import drafting, files_in
from ...core.workers import progress
from ...scenes import find_models, load_model
from .lighting import lighting
from .poses import grids, so3, sphere
from .setup import Figures, Setup
from .speed import speed

EXPERIMENTS = {run.__name__: run for run in (grids, sphere, so3, lighting, speed)}
_FORMAT = "eigenpose-reproduction"


Results = dict[str, dict[str, Figures]]  # by experiment, then by model


def run_experiments(
    folder: Path, output: Path, setup: Setup, experiments: Sequence[str]
) -> Results:
    """The figures of each model in `folder`, which are kept in `output`/results.json.

    What an earlier run left there is not computed again.
    """
    if unknown := set(experiments) - set(EXPERIMENTS):
        raise EigenposeError(
            f"No experiment is called {min(unknown)!r}; choose from {', '.join(EXPERIMENTS)}."
        )
    paths, record = _models(folder), _open_record(output, setup)
    names = []
    for path in progress(paths, len(paths), "reproduce"):
        name = path.relative_to(folder).as_posix()
        try:
            model = load_model(path)
            if record["models"].get(name, {}).get("hash") != model.digest:
                record["models"][name] = {"hash": model.digest}
        except EigenposeError as error:
            _leave_out(name, error)
            continue
        known = record["models"][name]
        # The dense SVD takes minutes, so only the first model is timed.
        for experiment in [
            e for e in experiments if e not in known and not (names and e == "speed")
        ]:
            try:
                known[experiment] = EXPERIMENTS[experiment](model, setup)
            except EigenposeError as error:
                _leave_out(name, error)
                break
            _save_record(output, record)
        else:
            names.append(name)
    if not names:
        raise EigenposeError(f"None of the models in {folder} could be used.")
    stored = {name: record["models"][name] for name in names}
    return {
        experiment: rows
        for experiment in EXPERIMENTS
        if (rows := {name: own[experiment] for name, own in stored.items() if experiment in own})
    }


def _leave_out(name: str, error: EigenposeError) -> None:
    warnings.warn(f"{name} is left out: {error}", EigenposeWarning, stacklevel=3)


def _models(folder: Path) -> list[Path]:
    """One file for each part, if it is saved in several formats."""
    paths = find_models(folder) if folder.is_dir() else []
    if not paths:
        raise EigenposeError(f"{folder} is not a folder that holds model files.")
    return list({path.with_suffix(""): path for path in paths}.values())


def _open_record(output: Path, setup: Setup) -> dict[str, Any]:
    fresh = {"format": _FORMAT, "setup": asdict(setup), "models": {}}
    if not output.exists() or (output.is_dir() and not any(files_in(output))):
        _save_record(output, fresh)
        return fresh
    try:
        record = json.loads((output / "results.json").read_bytes())
        ours = record["format"] == _FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        record, ours = fresh, False
    if not ours or record["setup"] != fresh["setup"]:
        holds = "a reproduction at another size" if ours else "something else"
        raise EigenposeError(f"{output} already holds {holds}; choose a new folder.")
    return record


def _save_record(output: Path, record: dict[str, Any]) -> None:
    with drafting(output / "results.json") as draft:
        draft.write_text(json.dumps(record, indent=1), encoding="utf-8")
