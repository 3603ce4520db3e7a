"""Running the experiments over a folder, and keeping each result as soon as it is known."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core import EigenposeError, EigenposeWarning
from ...core.workers import progress
from ...scenes import find_models, load_model
from .lighting import lighting
from .poses import grids, so3, sphere
from .setup import PUBLISHED_SIZE, Figures, Setup
from .speed import speed
from .tables import write_plots, write_tables

EXPERIMENTS = {run.__name__: run for run in (grids, sphere, so3, lighting, speed)}
_FORMAT = "eigenpose-reproduction"


def reproduce(
    folder: str | Path,
    output: str | Path,
    *,
    setup: Setup = PUBLISHED_SIZE,
    experiments: Sequence[str] = tuple(EXPERIMENTS),
) -> dict[str, dict[str, Figures]]:
    """The figures of each experiment and model, also written to `output` as tables and plots.

    What an earlier run left there is not computed again.
    """
    if unknown := set(experiments) - set(EXPERIMENTS):
        raise EigenposeError(
            f"No experiment is called {min(unknown)!r}; choose from {', '.join(EXPERIMENTS)}."
        )
    folder, output = Path(folder), Path(output)
    paths, record = _models(folder), _open_record(output, setup)
    names, timed = [], False
    for path in progress(paths, len(paths), "reproduce"):
        name = path.relative_to(folder).as_posix()
        try:
            model = load_model(path)
            if record["models"].get(name, {}).get("hash") != model.digest:
                record["models"][name] = {"hash": model.digest}
            for experiment in experiments:
                if experiment not in record["models"][name] and not (
                    timed and experiment == "speed"
                ):
                    record["models"][name][experiment] = EXPERIMENTS[experiment](model, setup)
                    _save_record(output, record)
        except EigenposeError as error:
            warnings.warn(f"{name} is left out: {error}", EigenposeWarning, stacklevel=2)
        else:
            names.append(name)
            timed = True
    if not names:
        raise EigenposeError(f"None of the models in {folder} could be used.")
    stored = {name: record["models"][name] for name in names}
    results = {
        experiment: rows
        for experiment in EXPERIMENTS
        if (rows := {name: own[experiment] for name, own in stored.items() if experiment in own})
    }
    write_tables(results, output / "tables.md")
    write_plots(results, output)
    return results


def _models(folder: Path) -> list[Path]:
    """One file for each part, if it is saved in several formats."""
    paths = find_models(folder) if folder.is_dir() else []
    if not paths:
        raise EigenposeError(f"{folder} is not a folder that holds model files.")
    return list({path.with_suffix(""): path for path in paths}.values())


def _open_record(output: Path, setup: Setup) -> dict[str, Any]:
    fresh = {"format": _FORMAT, "setup": asdict(setup), "models": {}}
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        output.mkdir(parents=True, exist_ok=True)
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
    draft = output / "results.json.partial"
    draft.write_text(json.dumps(record, indent=1), encoding="utf-8")
    draft.replace(output / "results.json")
