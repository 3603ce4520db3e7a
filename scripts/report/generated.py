"""The report of generated scenes: their pictures, class balance and spread of labels."""

import numpy as np

from ...render.generating import GeneratedDataset, labelled_picture
from ...render.generating.pictures import sample_images
from ...render.generating.summary import HIDDEN_SHARE, Census, take_census
from . import charts
from .figure import Figure, Tile, picture
from .page import Content
from .verdict import Verdict, percent

_PICTURES, _PICTURE_WIDTH = 12, 400
_MOST_NAMED = 12  # classes; more are told apart by id alone
_MOST_DOTS = 1500
_FEW_SIGHTINGS = 100  # of a class: a rule of thumb for the least that trains a detector
_SMALL_PX, _MOSTLY_HIDDEN = 12, 0.1
_TOO_MANY = 0.25  # of the instances, that are small or mostly hidden


def _sightings(dataset: GeneratedDataset, census: Census) -> np.ndarray:
    """How often each class has a visible pixel."""
    seen = census.object_id[census.seen]
    return np.array([np.count_nonzero(seen == number) for number, _ in dataset.classes])


def _verdict(dataset: GeneratedDataset, census: Census) -> Verdict:
    sightings, total = _sightings(dataset, census), max(len(census.seen), 1)
    small = np.count_nonzero(census.seen & (census.size_px < _SMALL_PX)) / total
    buried = np.count_nonzero(census.visible_fraction < _MOSTLY_HIDDEN) / total
    rarest, fewest = dataset.classes[sightings.argmin()].name, int(sightings.min())
    notes = []
    if fewest * len(dataset) / census.n_images < _FEW_SIGHTINGS:
        notes.append(f"{rarest} is seen {fewest:,} times, which is few; make more images.")
    if small > _TOO_MANY:
        notes.append(
            f"{percent(small)} of the instances are under {_SMALL_PX} pixels across; bring the "
            "camera nearer, or make larger images."
        )
    if buried > _TOO_MANY:
        notes.append(
            f"{percent(buried)} of the instances show under {percent(_MOSTLY_HIDDEN)} of "
            "themselves; use fewer objects, a wider gap or a longer distance."
        )
    figures = {
        "images": f"{len(dataset):,}",
        "classes": f"{len(dataset.classes):,}",
        "instances seen an image": f"{census.seen.sum() / census.n_images:.1f}",
        "partly hidden": percent(census.partly_hidden.sum() / total),
    }
    sentence = f"The rarest class is seen {fewest:,} times, and the commonest {sightings.max():,}"
    counted = f" in the first {census.n_images:,} images" * (census.n_images < len(dataset))
    tone, answer = ("partly", "Not quite.") if notes else ("yes", "Yes.")
    return Verdict(tone, answer, f"{sentence}{counted}.", figures, notes)


def _pictures(dataset: GeneratedDataset) -> Figure:
    tiles = [
        Tile([picture(labelled_picture(dataset, i, _PICTURE_WIDTH), _PICTURE_WIDTH)], f"image {i}")
        for i in sample_images(dataset, _PICTURES)
    ]
    caption = "Each visible mask's outline and box. Objects without them are distractors."
    return Figure("scenes", "Images and their labels", caption, tiles=tiles)


def _balance(dataset: GeneratedDataset, census: Census) -> Figure:
    (ids, names), sightings = zip(*dataset.classes, strict=True), _sightings(dataset, census)
    axes, places = charts.new_axes("class id", "instances seen"), np.arange(len(ids))
    axes.bar(places, sightings, color=charts.COLORS["first"])
    step = -(-len(ids) // _MOST_NAMED)
    axes.set_xticks(places[::step], [str(number) for number in ids[::step]])
    key = "; ".join(f"{number}: {name}" for number, name in zip(ids, names, strict=True))
    caption = "Instances with a visible pixel." + f" {key}." * (step == 1)
    return Figure("balance", "Class balance", caption, svg=charts.svg(axes))


def _histogram(
    title: str, caption: str, label: str, values: np.ndarray, of: str = "instances"
) -> Figure:
    axes = charts.new_axes(label, of)
    axes.hist(
        values.clip(0), 20, range=(0, values.max(initial=0) or 1), color=charts.COLORS["first"]
    )
    return Figure("spread", title, caption, svg=charts.svg(axes))


def _viewpoints(census: Census) -> Figure:
    shown = np.flatnonzero(census.seen)[:_MOST_DOTS]
    styles = np.where(census.partly_hidden[shown], "second", "first").tolist()
    return Figure(
        "viewpoints",
        "Viewpoint",
        "Where the camera stands as seen from each object, with the model's up axis as z. Empty "
        "parts are sides that are never seen.",
        svg=charts.sphere_map(
            census.azimuth_rad[shown], census.colatitude_rad[shown], styles, "xyz"
        ),
        legend={"first": "clear", "second": f"over {percent(HIDDEN_SHARE)} hidden"},
    )


def generated_content(dataset: GeneratedDataset) -> Content:
    census, record, lens = take_census(dataset), dataset.record, dataset.lens
    spreads = [
        _balance(dataset, census),
        _histogram(
            "Visibility",
            "The share of each whole silhouette that is neither hidden nor outside the frame.",
            "visible fraction",
            census.visible_fraction,
        ),
        _histogram(
            "Size", "The longer side of each visible box.", "pixels", census.size_px[census.seen]
        ),
        _histogram(
            "Distance",
            "From the camera to the middle of each object.",
            "metres" if dataset.unit else "the models' own unit",
            census.distance,
        ),
        _histogram(
            "Elevation",
            "How far each camera looks down.",
            "degrees",
            census.elevation_deg,
            "images",
        ),
        *([_viewpoints(census)] if census.seen.any() else []),
    ]
    facts = {
        "Layout": record.layout,
        "Images an arrangement": str(record.views_per_arrangement),
        "Size": f"{lens.width} x {lens.height}",
        "Intrinsics": f"{lens.fx:g}, {lens.fy:g}, {lens.cx:g}, {lens.cy:g}",
        "Distortion": ", ".join(f"{value:g}" for value in lens.distortion) or "none",
        "Passes": ", ".join(record.passes),
        "Engine": record.engine,
        "Seed": str(record.seed),
    }
    sections = {"What it looks like": [_pictures(dataset)], "What it covers": spreads}
    kicker = "Are these scenes plentiful and clear enough to train on?"
    return Content(kicker, dataset.name, _verdict(dataset, census), sections, facts)
