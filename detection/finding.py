"""The search of one photograph for several models, up to each one's scored poses."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..alignment.networks import Network
from .hints import Hint
from .photo import Photo
from .preparation import Prepared
from .search import Whitened, at_measured_depth, propose
from .seeds import SHARED, sow
from .sifting import PLAN, Pool, Sifter
from .templates import Clutter
from .windows import take_windows

_LEAST_WINDOWS = 8


def rough_poses(
    targets: Sequence[Prepared], photo: Photo, hint: Hint | None, networks: Mapping[str, Network]
) -> Iterator[tuple[Sifter, Pool]]:
    """For each model that fits anywhere, its roughly refined poses, and what takes them further."""
    paints = [
        None if each.albedos is None else photo.palette.chances_of_paint(each.albedos, photo.label_counts)
        for each in targets
    ]
    tables, owners, survey = sow(photo, paints, hint)
    windows = take_windows(photo.evidence, tables, survey)
    if len(windows.span) < _LEAST_WINDOWS:
        return
    clutter = Clutter.of(windows.harmonics)
    seen = Whitened.of(windows, clutter, photo, tables)
    del windows
    for number, (target, paint) in enumerate(zip(targets, paints, strict=True)):
        wanted = np.isin(owners, [SHARED, number])[seen.windows.table]
        poses, table = propose(target, photo, seen, clutter, wanted, PLAN.proposed // (2 if hint or photo.has_depth else 1))
        if len(poses):
            if photo.has_depth:
                poses = at_measured_depth(target, photo, poses, tables[table])
            sifter = Sifter(target, photo, tables, paint, hint, networks)
            yield sifter, sifter.improve(poses, table, PLAN.rough, quick=True)
