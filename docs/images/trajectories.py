"""Draws trajectories.png: the sample bracket's first eigenimages, and two of their trajectories."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from eigenpose.core import Rigid
from eigenpose.decomposition.trajectories import TrajectoryRenderer

renderer, key = TrajectoryRenderer("sample:bracket"), Rigid.from_rotvec_rad([0.9, 0.4, -0.3])
found, grid, polar = renderer.about(key.rotation), renderer.grid, renderer.tilted(key.rotation)
figure = plt.figure(figsize=(9, 4.2), layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=(1, 2.3))
for number, axes in enumerate(top.subplots(1, 9)):
    image = found.eigenimages[number - 1] if number else found.mean
    axes.imshow(image, "RdBu_r", vmin=-abs(image).max(), vmax=abs(image).max())
    axes.set(xticks=[], yticks=[], title=str(number or "mean"))


def coordinates(images):
    squares = images.reshape(len(images), -1) @ grid.square_from_polar.T - found.mean.ravel()
    return squares @ found.eigenimages[:8].reshape(8, -1).T


rolls, around = np.arange(-6, 7), np.arange(grid.n_azimuths + 1)
rolled = np.array([np.roll(polar[0].mean(axis=0), step, axis=0) for step in rolls])
courses = {
    "roll (degrees)": (rolls * 360 / grid.n_rays, coordinates(rolled)),
    "direction of a 34 degree tilt (degrees)": (
        around * 360 / grid.n_azimuths,
        coordinates(polar[1, around % grid.n_azimuths]),
    ),
}
for axes, (label, (steps, values)) in zip(bottom.subplots(1, 2), courses.items(), strict=True):
    axes.plot(steps, values, label=range(1, 9))
    axes.set(xlabel=label, ylabel="coordinate")
bottom.legend(*axes.get_legend_handles_labels(), loc="outside right", title="eigenimage")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
