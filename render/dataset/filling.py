"""Filling a dataset with pixels: in memory or on disk, whole or as one shard, here or on Dask."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ...core.half import to_half
from ...core.workers import run_tasks
from .layout import Layout, chunk_slices
from .reading import Dataset
from .store import Store
from .writing import check_disk_space, claim_store

Produce = Callable[[slice], dict[str, np.ndarray]]


def fill_dataset(
    layout: Layout,
    produce: Produce,
    path: str | Path | None = None,
    *,
    overwrite: bool = False,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    threaded: bool = True,
) -> Dataset:
    """Make a dataset from `produce`, which gives the arrays of a run of views by name.

    With no `path`, the dataset stays in memory. At a path that holds part of the same dataset,
    only the chunks that are missing or damaged are produced.
    """
    jobs = chunk_slices(len(layout.camera_from_object), layout.views_per_job)
    label = "import" if layout.engine == "import" else "render"
    if path is None:
        if shard or scheduler:
            raise EigenposeError("Shards and Dask workers need a path that they all can write.")
        arrays = {name: np.empty(*spec) for name, spec in layout.view_arrays().items()}

        def keep(views: slice) -> None:
            for name, values in produce(views).items():
                arrays[name][views] = _as_stored(values, arrays[name].dtype)

        for _ in run_tasks(keep, jobs, label=label, threaded=threaded):
            pass
        return Dataset(arrays | layout.whole_arrays(), layout.attributes(), layout.views_per_chunk)

    if shard is not None:
        index, count = shard
        if not (count >= 1 and 0 <= index <= count):
            raise EigenposeError(f"A shard is I/N with I from 1 to N, not {index}/{count}.")
        jobs = jobs[index % count :: count]
    check_disk_space(Path(path), layout.raw_bytes)
    with claim_store(Path(path), layout, overwrite=overwrite, shared=shard is not None) as store:
        jobs = store.unfinished(jobs)
        work = partial(_write, store, produce)
        for _ in run_tasks(work, jobs, label=label, scheduler=scheduler, threaded=threaded):
            pass
        if shard is None:
            store.check_whole()
    return Dataset(store.arrays, store.attrs, store.views_per_chunk, store)


def _as_stored(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return to_half(values) if dtype == np.float16 else values


def _write(store: Store, produce: Produce, views: slice) -> None:
    for name, values in produce(views).items():
        store.write(name, views, _as_stored(values, store.arrays[name].dtype))
