"""The figures that show how large the pose errors are, and where they happen."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core import srgb_from_linear
from ...decomposition import Eigenspace
from ...decomposition.studies.nearest import errors_against_k
from ...decomposition.studies.trial import RIGHT_DEG, Trial
from ...decomposition.studies.unseen import some
from ...render import Dataset
from ...scenes import angles_from_rotation
from .charts import dots, line, new_axes, sphere_map, svg
from .figure import Figure, Tile, item_picture, picture
from .verdict import degrees

_MOST_DOTS = 2000
_WORST = 6
_ERRORS_DEG = (0.01, 180)  # the range of an axis
_GRADES = {
    "fine": "under 1\u00b0",
    "fair": f"1 to {RIGHT_DEG}\u00b0",
    "poor": f"{RIGHT_DEG} to 15\u00b0",
    "alike": "equivalent by symmetry",
    "wrong": "over 15\u00b0, or another object",
}


def _grades(trial: Trial) -> np.ndarray:
    """Each query's index into `_GRADES`."""
    grades = np.array([0, 1, 2, 4])[np.searchsorted([1, RIGHT_DEG, 15], trial.error_deg)]
    return np.where(trial.equivalent, 3, np.where(trial.recognized, grades, 4))


def _map(trial: Trial, ranks: np.ndarray, words: dict[str, str]) -> dict:
    """Every query at its true direction, with the higher ranks drawn on top."""
    shown = some(len(ranks), _MOST_DOTS)
    shown = shown[np.argsort(ranks[shown], kind="stable")]
    styles, up = np.array(list(words))[ranks[shown]].tolist(), trial.space.objects[0].up
    azimuth, colatitude, roll = angles_from_rotation(trial.true_rotations[shown], up)
    if np.ptp(colatitude) < 1e-3:  # a ring is a line on the sphere, and reads better unrolled
        name, angle = ("roll", roll) if np.ptp(np.sin(azimuth)) < 1e-3 else ("azimuth", azimuth)
        turn = {"xlim": (0, 360), "xticks": range(0, 361, 90)}
        axes = new_axes(
            f"{name}, degrees", "error, degrees", **turn, yscale="log", ylim=_ERRORS_DEG
        )
        errors = trial.error_deg[shown].clip(*_ERRORS_DEG)
        dots(axes, np.degrees(angle).round(6) % 360, errors, styles, 5 if len(shown) < 500 else 3)
        chart = svg(axes)
    else:
        chart = sphere_map(azimuth, colatitude, styles, ("xyz" * 2)["xyz".index(up) + 1 :])
    legend = {style: text for style, text in words.items() if style in styles}
    return {"svg": chart, "legend": legend}


def maps(trial: Trial) -> Iterator[Figure]:
    if trial.kind == "untested":
        yield Figure(
            "ambiguity-map",
            "Views with a look-alike",
            "Training images by the camera's true direction. A look-alike is a distant view, or "
            "another object, that is nearer in the eigenspace than the image's own neighbours.",
            **_map(trial, trial.ambiguous * 1, {"fair": "distinct", "wrong": "has a look-alike"}),
        )
        return
    yield Figure(
        "error-map",
        "Pose error by view",
        "Each dot is a test image, at the camera's true direction in the model's axes.",
        **_map(trial, _grades(trial), _GRADES),
    )
    yield Figure(
        "ambiguity-map",
        "Ambiguous views",
        "The same images. Where several poses fit one, the estimate lists them as alternatives "
        "and lowers its confidence.",
        **_map(trial, trial.ambiguous * 1, {"fair": "one pose fits", "alike": "several fit"}),
    )


def error_distribution(trial: Trial) -> Figure:
    errors = np.sort(trial.error_deg[trial.recognized])
    limits = np.geomspace(*_ERRORS_DEG, 120)
    shares = 100 * np.searchsorted(errors, limits, "right") / len(trial.error_deg)
    scales = {"xscale": "log", "xlim": _ERRORS_DEG, "ylim": (0, 100)}
    axes = new_axes("error, degrees", "test images within, %", **scales)
    line(axes, limits, shares, "first")
    caption = "The share of the test images whose pose is within each angle of the truth."
    return Figure("errors", "Spread of the errors", caption, svg(axes))


def error_against_k(trial: Trial) -> Iterator[Figure]:
    space = trial.space
    fits = all(dataset.frame_shape == space.normalization.shape for dataset in trial.queries)
    if not (fits or space.normalization.needs_mask):
        return
    ks = np.unique(np.rint(np.geomspace(1, space.k, 9)).astype(int))
    errors = errors_against_k(space, trial.queries, ks, _MOST_DOTS).clip(*_ERRORS_DEG)
    median, worse = np.percentile(errors, (50, 90), axis=1)
    refined = float(np.median(trial.error_deg))
    lowest = 10 ** np.floor(np.log10(np.clip(min(refined, median.min()), 0.01, 1)))
    limits = {"xlim": (1, max(2, space.k)), "ylim": (lowest, 180)}
    axes = new_axes("eigenimages, k", "error, degrees", xscale="log", yscale="log", **limits)
    line(axes, ks, worse, "poor")
    line(axes, ks, median, "third")
    line(axes, ks[-1:], np.clip([refined], *_ERRORS_DEG), "first")
    yield Figure(
        "error-k",
        "Pose error against k",
        "The nearest training view can be no closer than the grid's spacing allows. Refining "
        f"between the views, as estimate does, gives a median of {degrees(refined)}.",
        svg(axes),
        legend={"third": "nearest, median", "poor": "nearest, 90th percentile", "first": "refined"},
    )


def _training_picture(space: Eigenspace, datasets: Sequence[Dataset | None], row: int) -> str:
    """A training image: itself if its dataset is at hand, else as the eigenspace remembers it."""
    index = space.image_indices()[0][row]
    if (dataset := datasets[index]) is not None:
        return item_picture(dataset[row - space.images_of(index).start])
    image = space.reconstruct(space.coordinates[row])
    return picture(srgb_from_linear(image / max(image.max(), 1e-20)))


def worst(trial: Trial, datasets: Sequence[Dataset | None]) -> Figure:
    badness = trial.error_deg + 180 * ~(trial.right | trial.equivalent)
    objects, tiles = trial.space.image_indices()[0], []
    order = np.argsort(-badness, kind="stable")
    # One image of each view, or its lights would fill the sheet.
    views = np.column_stack(
        [trial.true_rotations.reshape(-1, 9), np.unique(trial.names, return_inverse=True)[1]]
    )
    firsts = np.sort(np.unique(views[order], axis=0, return_index=True)[1])
    for index in order[firsts[:_WORST]].tolist():
        row = int(trial.nearest[index])
        label = f"{degrees(trial.error_deg[index])} off"
        if not trial.recognized[index]:
            label = f"taken for {trial.space.objects[int(objects[row])].name}"
        if len(trial.space.objects) > 1:
            label = f"{trial.names[index]}: {label}"
        label += " but equivalent" if trial.equivalent[index] else ""
        label += f", confidence {trial.confidence[index]:.2f}"
        label += ", ambiguous" if trial.ambiguous[index] else ""
        query = item_picture(trial.query(index))
        tiles.append(Tile([query, _training_picture(trial.space, datasets, row)], label))
    caption = "Each test image is on the left, and its nearest training image on the right."
    if any(dataset is None for dataset in datasets):
        caption += " Without the dataset, a match is rebuilt from the eigenimages, and is blurred."
    return Figure("worst", "The worst test images and their matches", caption, tiles=tiles)
