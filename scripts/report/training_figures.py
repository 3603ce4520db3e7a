"""The figures that show what an eigenspace was built from, and what it holds."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...decomposition import Eigenspace, power_spectrum
from ...decomposition.pictures import eigenimage_pictures
from ...decomposition.studies.trial import overlaps
from ...decomposition.studies.unseen import some
from ...decomposition.training import TrainingSet
from ...render import Dataset
from ...scenes import angles_from_rotation
from .charts import line, new_axes, svg
from .figure import Figure, Tile, cloud, item_picture, picture
from .verdict import percent

_MOST_POINTS = 3000
_MOST_OBJECTS = 8  # that get figures of their own
_TURN = "Drag, or use the arrow keys, to turn it."


def _azimuth_deg(training: TrainingSet) -> np.ndarray:
    azimuth, _, roll = angles_from_rotation(training.rotations, training.up)
    return np.degrees(roll if training.grid and training.grid.kind == "roll" else azimuth)


def grids(space: Eigenspace) -> Iterator[Figure]:
    """Each distinct grid of views and of lights, on a sphere."""
    distinct = {(t.views or t.name, t.up): t for t in space.objects[:_MOST_OBJECTS]}
    for training in distinct.values():
        rolls = training.grid.n_rolls if training.grid else 1
        directions = -training.rotations[::rolls, 2]
        shown = some(len(directions), _MOST_POINTS)
        each = f", each at {rolls} rolls" if rolls > 1 else ""
        yield Figure(
            "view-grid",
            f"Views: {training.views or training.name}",
            f"Directions towards the camera in the model's axes: {len(directions):,}{each}. "
            f"Colour is azimuth. {_TURN}",
            **_on_sphere(directions[shown], _azimuth_deg(training)[::rolls][shown], training.up),
        )
    for training in {t.lights: t for t in space.objects}.values():
        if grid := training.light_grid:
            frame = "camera" if training.lights_on_camera else "object"
            up, shown = training.up if frame == "object" else "z", some(len(grid), _MOST_POINTS)
            yield Figure(
                "light-grid",
                f"Lights: {grid.spec}",
                f"Each view has an image under each of {len(grid):,} lights, which are fixed to "
                f"the {frame}. {_TURN}",
                **_on_sphere(grid.directions(up)[shown], np.full(len(shown), 38), up),
            )


def _on_sphere(directions: np.ndarray, hues: np.ndarray, up: str) -> dict:
    order = np.roll([0, 1, 2], 2 - "xyz".index(up))  # the page draws the third axis upwards
    axes = "".join("xyz"[axis] for axis in order)
    return {"cloud": cloud(directions[:, order], hues, sphere=True), "axes": axes}


def contact_sheet(space: Eigenspace, datasets: Sequence[Dataset | None]) -> Figure:
    several, tiles = len(space.objects) > 1, []
    count = 16 if not several else 8 if len(space.objects) <= _MOST_OBJECTS else 1
    for training, dataset in zip(space.objects, datasets, strict=True):
        if dataset is None or several:
            tiles += [
                Tile([picture(each)], training.name * several)
                for each in training.thumbnails[:count]
            ]
            continue
        for index in some(len(dataset), count).tolist():
            item = dataset[index]
            light = f", light {item['light']}" if dataset.n_lights > 1 else ""
            tiles += [Tile([item_picture(item)], f"view {item['view']}{light}")]
    caption = f"{len(tiles)} of the {len(space.coordinates):,} training images."
    return Figure("contact-sheet", "Sample views", caption, tiles=tiles)


def eigenimages(space: Eigenspace) -> Figure:
    tiles = [Tile([picture(each)], label) for label, each in eigenimage_pictures(space, 16).items()]
    signs = (
        "Mid grey is zero." if space.normalization.color else "Red is above zero, and blue below."
    )
    caption = f"The leading ones of {space.k}, each with its share of the energy. {signs}"
    title = "Mean and eigenimages" if space.centered else "Eigenimages"
    return Figure("eigenimages", title, caption, tiles=tiles)


def energy(space: Eigenspace) -> Figure:
    scales = {"xscale": "log", "xlim": (1, max(2, space.k)), "ylim": (0, 100)}
    axes = new_axes("eigenimages, k", "energy recovered, %", **scales)
    line(axes, np.arange(1, space.k + 1), 100 * space.energy, "first")
    caption = f"All {space.k} recover {percent(min(space.energy[-1], 1))} of the images' energy."
    return Figure("energy", "Energy against k", caption, svg(axes))


def spectrum(space: Eigenspace) -> Iterator[Figure]:
    """Of the objects on the first one's grid, on average."""
    grid = space.objects[0].grid
    alike = [i for i, t in enumerate(space.objects) if t.views == space.objects[0].views]
    whole = space.power is not None and len(space.objects) == 1
    powers = [space.power] if whole else [power_spectrum(space, index) for index in alike]
    powers = [power for power in powers if power is not None]
    if grid is None or not powers:
        return
    power = np.mean(powers, axis=0)
    steps = np.flatnonzero(power > 1e-9)  # centring empties the first
    if len(steps) < 2:
        return
    unit = "frequency" if grid.kind in ("ring", "roll") else "degree"
    lowest = np.clip(10 ** np.floor(np.log10(100 * power[steps].min())), 1e-3, 1)
    scales = {"xlim": (0, len(power) - 1), "yscale": "log", "ylim": (lowest, 100)}
    axes = new_axes(f"harmonic {unit}", "energy, %", **scales)
    axes.locator_params("x", integer=True)
    line(axes, steps, np.maximum(100 * power[steps], lowest), "first")
    most = int(np.searchsorted(np.cumsum(power), 0.9 * power.sum()))
    yield Figure(
        "spectrum",
        "Harmonic power spectrum",
        f"Nine tenths of the energy{'' if whole else ' within the eigenspace'} lie at or below "
        f"{unit} {most}. A spectrum that is still high at its end asks for a finer grid.",
        svg(axes),
    )


def manifold(space: Eigenspace) -> Figure:
    points = np.pad(space.coordinates[:, :3], [(0, 0), (0, max(0, 3 - space.k))])
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    points /= max(np.linalg.norm(points, axis=1).max(), 1e-20)
    objects, views = space.image_indices()
    if (n := len(space.objects)) > 1:
        own = (210 + 360 * np.arange(n) // n) % 360
        hues, colour = own[objects], "the object"
        legend = dict(zip(own.tolist(), (t.name for t in space.objects), strict=True))
    else:
        hues, colour, legend = _azimuth_deg(space.objects[0])[views], "azimuth", None
    loops = [
        points[space.images_of(index)].reshape(t.n_views, -1, 3).mean(axis=1)
        for index, t in enumerate(space.objects)
        if t.grid and t.grid.kind in ("ring", "roll") and t.n_views <= _MOST_POINTS
    ]
    shown = some(len(points), _MOST_POINTS)
    return Figure(
        "manifold",
        "The manifold",
        f"Training images along the first three eigenimages. Colour is {colour}; where distant "
        f"colours meet, only later eigenimages tell them apart. {_TURN}",
        cloud=cloud(points[shown], hues[shown], loops=loops),
        axes="123",
        legend=legend if n <= 2 * _MOST_OBJECTS else None,
    )


def illumination_overlap(space: Eigenspace) -> Iterator[Figure]:
    for training, overlap in list(overlaps(space))[:_MOST_OBJECTS]:
        reach, angles = overlap.forward + overlap.backward, _azimuth_deg(training).round(6) % 360
        axes = new_axes("pose, degrees", "distance", xlim=(0, 360), xticks=range(0, 361, 90))
        line(axes, angles, overlap.gap, "first")
        line(axes, angles, reach, "poor")
        axes.set_ylim(bottom=0)
        yield Figure(
            "overlap",
            "Illumination overlap" + f": {training.name}" * (len(space.objects) > 1),
            "A pose under all its lights is a cluster. Where two neighbouring clusters reach less "
            "far than their centres are apart, light cannot make one pass for the other: "
            f"{percent(overlap.separated.mean())} of the steps.",
            svg(axes),
            legend={"first": "between the centres", "poor": "the clusters' reach"},
        )
