"""Filling a dataset with pixels: in memory or on disk, whole or as one shard, here or on Dask."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import EigenposeError
from ...core.half import to_half
from ...core.workers import run_tasks
from .contents import Contents, chunk_slices, raw_bytes
from .layout import Layout
from .reading import Dataset
from .store import Store
from .writing import check_space, claim_store

Produce = Callable[[slice], Mapping[str, np.ndarray]]


class Filled(NamedTuple):
    arrays: Mapping[str, Any]  # NumPy arrays, or `StoredArray`s, which are indexed alike
    attrs: Mapping[str, Any]
    store: Store | None  # None if in memory


def fill_store(
    contents: Contents,
    produce: Produce,
    path: str | Path | None = None,
    *,
    overwrite: bool = False,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
) -> Filled:
    """Make a dataset of any kind from `produce`, which gives a job's streamed arrays by name.

    `produce` is called from several threads, and pickled for Dask. With no `path`, the dataset
    stays in memory. At a path that holds part of the same dataset, only the jobs whose chunks
    are missing or damaged are produced.
    """
    check_space(path, raw_bytes(contents.streamed.values()), contents.least_stored_share)
    jobs = chunk_slices(contents.n_views, contents.views_per_job)
    if path is None:
        if shard or scheduler:
            raise EigenposeError("Shards and Dask workers need a path that they all can write.")
        arrays = {
            name: np.empty(each.shape, each.dtype) for name, each in contents.streamed.items()
        }

        def keep(views: slice) -> None:
            for name, values in produce(views).items():
                arrays[name][views] = _as_stored(values, arrays[name].dtype)

        for _ in run_tasks(keep, jobs, label=contents.label):
            pass
        whole = {name: each.values for name, each in contents.whole.items()}
        return Filled(arrays | whole, contents.attributes, None)

    if shard is not None:
        index, count = shard
        if not (count >= 1 and 0 <= index <= count):
            raise EigenposeError(f"A shard is I/N with I from 1 to N, not {index}/{count}.")
        jobs = jobs[index % count :: count]
    with claim_store(Path(path), contents, overwrite=overwrite, shared=shard is not None) as claim:
        store = claim.store
        jobs = store.unfinished(jobs)
        if jobs and claim.obstacles:
            raise EigenposeError(
                f"{path} cannot be finished here, as its new images would not match the old: "
                f"{'; '.join(claim.obstacles)}.\nFinish it with the version that began it, or add "
                "--overwrite to start again."
            )
        work = partial(_write, store, produce)
        for _ in run_tasks(work, jobs, label=contents.label, scheduler=scheduler):
            pass
        if shard is None:
            store.check_whole()
        store.note_if_finished()
    return Filled(store.arrays, store.attrs, store)


def fill_dataset(
    layout: Layout,
    produce: Produce,
    path: str | Path | None = None,
    *,
    overwrite: bool = False,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
) -> Dataset:
    """`fill_store`, for views of one object."""
    contents = layout.contents(None if path is None else Path(path))
    arrays, attrs, store = fill_store(
        contents, produce, path, overwrite=overwrite, shard=shard, scheduler=scheduler
    )
    return Dataset(arrays, attrs, layout.views_per_chunk, store)


def _as_stored(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return to_half(values) if dtype == np.float16 else values


def _write(store: Store, produce: Produce, views: slice) -> None:
    arrays = produce(views)
    for name in sorted(arrays, key="images".__ne__):  # see `Store.has_lost_chunks`
        store.write(name, views, _as_stored(arrays[name], store.arrays[name].dtype))
