"""The published experiments' results, as tables and plots."""

from collections.abc import Sequence
from pathlib import Path

from ...decomposition.reproduction import (
    EXPERIMENTS,
    PUBLISHED_SIZE,
    SMALL_SIZE,
    Results,
    Setup,
    run_experiments,
)
from .tables import check_outputs, write_plots, write_tables

__all__ = ["EXPERIMENTS", "PUBLISHED_SIZE", "SMALL_SIZE", "Setup", "reproduce"]


def reproduce(
    folder: str | Path,
    output: str | Path,
    *,
    setup: Setup = PUBLISHED_SIZE,
    experiments: Sequence[str] = tuple(EXPERIMENTS),
) -> Results:
    """The figures of `run_experiments`, also written to `output` as tables and plots."""
    check_outputs(output := Path(output))
    results = run_experiments(Path(folder), output, setup, experiments)
    write_tables(results, output)
    write_plots(results, output)
    return results
