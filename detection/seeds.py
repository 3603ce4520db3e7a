"""Where to take windows, and for which colours: each region's, each model's, and a hint's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..alignment.palette import OFF_PLANE
from ..alignment.refinement import color_tables
from .hints import Hint
from .photo import Photo
from .regions import Regions, distinct_regions, find_regions
from .windows import Survey

SHARED = -1  # the owner of a seed that serves every model
LEAST_SPAN = 17.0  # pixels: half of the smallest silhouette that is looked for


class _Budget(NamedTuple):
    """Chosen for recall against time on the first 20 LM-O frames."""

    regions: int = 130
    fewer_regions: int = 60  # where every model has colours
    painted_regions: int = 16  # more for each of those, of its colours
    hinted_regions: int = 40
    spans: tuple[float, ...] = (0.87, 1, 1.15, 1.32, 1.52, 1.75, 2)  # over a region's radius
    region_windows: int = 30  # at each span
    frame_windows: int = 6000  # for a table that is tried all over the frame
    span_ratio: float = 1.15


BUDGET = _Budget()


class Seeds(NamedTuple):
    tables: np.ndarray  # from `color_tables`
    owners: np.ndarray  # (n_tables,) the model that each is for, or SHARED
    survey: Survey


def _round_regions(regions: Regions, chosen: np.ndarray, first_table: int) -> Survey:
    """The object may be larger than its region, and then its middle may be farther off."""
    radii, ratios = regions.radii[chosen, None], np.array(BUDGET.spans)
    rows = np.arange(len(chosen)).repeat(len(ratios))
    reach = radii * (0.2 * ratios + 0.8 * np.maximum(ratios - 1, 0))
    spans, most = (radii * ratios).ravel(), np.full(len(rows), BUDGET.region_windows)
    return Survey(first_table + rows, regions.centers[chosen[rows]], spans, reach.ravel(), most)


def _all_over(table: int, box: np.ndarray, least: float, most: float, windows: int) -> Survey:
    spans = least * BUDGET.span_ratio ** np.arange(
        1 + np.log(most / least) // np.log(BUDGET.span_ratio)
    )
    n, reach = len(spans), np.linalg.norm(box[1] - box[0]) / 2
    counts = np.ceil(windows / spans / (1 / spans).sum()).astype(int)
    return Survey(np.full(n, table), np.tile(box.mean(0), (n, 1)), spans, np.full(n, reach), counts)


def sow(photo: Photo, paints: Sequence[np.ndarray | None], hint: Hint | None) -> Seeds:
    """`paints` are the models' own colour tables, or None for those without colours."""
    lens, palette = photo.lens, photo.palette
    regions = find_regions(photo.evidence, palette)
    merit, count = regions.merit, BUDGET.regions
    if all(paint is not None for paint in paints):
        count = BUDGET.fewer_regions
    everywhere = [(owner, paint) for owner, paint in enumerate(paints) if paint is not None]
    if photo.has_depth:
        raised = np.arange(len(palette)) // len(palette.points) == OFF_PLANE
        everywhere.append((SHARED, np.where(raised, 0.85, 0.1)))
        merit = merit + 2 * regions.shares @ raised
    box, spans = (
        np.array([(0, 0), lens.shape[::-1]], float),
        (LEAST_SPAN + 2, 0.6 * max(lens.shape)),
    )
    if hint:
        corners, count = lens.project(hint.corners), BUDGET.hinted_regions
        labels = photo.at(photo.evidence.marks, lens.project(hint.inside)) & 255
        inside = np.bincount(labels, minlength=len(palette))
        everywhere.append((SHARED, palette.chances(inside, photo.label_counts)))
        middle, half = corners.mean(axis=0), float(np.linalg.norm(corners[1] - corners[0])) / 2
        gaps = np.linalg.norm(regions.centers - middle, axis=1)
        if hint.is_point:
            merit = np.where(gaps < 1.5 * regions.radii, merit, -np.inf)
        else:
            near = (
                (gaps < 0.8 * half) & (regions.radii < 1.3 * half) & (regions.radii > 0.25 * half)
            )
            merit = np.where(near, merit, -np.inf)
            spans = max(0.5 * half, 0.6 * LEAST_SPAN), max(1.5 * half, LEAST_SPAN)
        box = middle + 0.3 * (corners - middle)

    groups = [(SHARED, distinct_regions(regions, merit, count))]
    for owner, paint in enumerate(paints):
        if paint is not None:
            likeness = merit + 6 * regions.shares @ paint
            best = distinct_regions(regions, likeness, BUDGET.painted_regions)
            groups.append((owner, np.setdiff1d(best, groups[0][1])))
    chosen = np.concatenate([numbers for _, numbers in groups])
    owners = [owner for owner, _ in everywhere] + [o for o, numbers in groups for _ in numbers]
    surveys = [_all_over(n, box, *spans, BUDGET.frame_windows) for n in range(len(everywhere))]
    if hint and hint.is_point:  # the point may be anywhere on the object
        surveys = [each._replace(reach=0.9 * each.span) for each in surveys]
    survey = Survey(
        *map(
            np.concatenate,
            zip(*surveys, _round_regions(regions, chosen, len(everywhere)), strict=True),
        )
    )
    kept = (survey.span >= min(LEAST_SPAN, spans[0])) & (survey.span <= 1.2 * spans[1])
    tables = color_tables(np.vstack([*(table for _, table in everywhere), regions.tables[chosen]]))
    return Seeds(tables, np.array(owners), Survey(*(each[kept] for each in survey)))
