"""Ways to catch a large motion, at equal time: eigentrajectories against wider searches.

Each starts from the true pose and colours before a jump, and reads the same crop after it. It
succeeds if one of the few rough poses that it hands on is within 8 degrees and a quarter radius.
"""

import time
from functools import cache

import numpy as np
from common import print_header, print_row
from scipy.ndimage import map_coordinates, uniform_filter
from track_videos import LENS

from eigenpose.alignment.crops import crop_frame
from eigenpose.alignment.evidence import gather_evidence
from eigenpose.alignment.flow import Sighting
from eigenpose.core import Rigid
from eigenpose.decomposition.trajectories import TrajectoryRenderer, apply_motion
from eigenpose.detection.tracking.colors import ColorMemory
from eigenpose.detection.tracking.places import OutlineMaps
from eigenpose.detection.tracking.search import Search, angles_rad, turns_within
from eigenpose.detection.tracking.settings import Settings
from eigenpose.scenes import parse_grid
from eigenpose.scenes.rotations import facing

KEYS = parse_grid("healpix:3").rotations()


class Predictor:
    """Reads a motion from the chance that each pixel has the object's colours."""

    def __init__(self, model):
        renderer = TrajectoryRenderer(model)
        self.pixels, self.about = renderer.grid.pixels, cache(lambda key: renderer.about(KEYS[key]))

    def poses(self, search, lens, pose, rounds=3):
        """After each round, which starts from the last one's pose."""
        level = search.evidence.labels(1)
        lens = lens.cropped(0, 0, *2 * np.array(level.shape[::-1])).resized(*level.shape[::-1])
        size = max(round(0.25 * lens.fx / pose.translation[2]), 1)
        chances, found = uniform_filter(search.table[0][level], size), []
        chances = np.clip((chances - 0.3) / 0.5, 0, 1)
        for _ in range(rounds):
            aim, distance = facing(pose.translation).T, np.linalg.norm(pose.translation)
            key = int((KEYS[:, 2] @ (aim[:, 2] @ pose.rotation)).argmax())
            left = aim.T @ pose.rotation @ KEYS[key].T
            roll = np.arctan2(left[1, 0] - left[0, 1], left[0, 0] + left[1, 1])
            camera_from_key = Rigid.from_rotation(aim) @ Rigid.from_rotvec_rad([0, 0, roll])
            places = lens.project(camera_from_key @ np.insert(self.pixels, 2, distance, axis=-1))
            image = map_coordinates(chances, np.moveaxis(places[..., ::-1], -1, 0), order=1)
            at_key = Rigid(KEYS[key], np.array([0, 0, distance]))
            pose = camera_from_key @ apply_motion(at_key, self.about(key).predict(image))
            found.append(pose)
        return Rigid.stack(found)


def slid(search, guess):
    maps = OutlineMaps.of(search.evidence, search.table, guess.translation[2])
    return maps.placed(search.aspects, guess[None], stay=True)[0][0]


def turned(pose, count, reach_rad):
    return Rigid(turns_within(count, reach_rad) @ pose.rotation, pose.translation)


def shift_and_starts(count):
    return lambda search, guess, _: search.narrow(turned(slid(search, guess), count, 0.8))


def trajectories(count):
    def run(search, guess, predict):
        predicted = predict(moved := slid(search, guess))
        starts = [moved[None], predicted[:-1], turned(predicted[-1], count, 0.4)]
        return search.narrow(Rigid.concatenate(starts))

    return run


def sliding(count):
    return lambda search, guess, _: search.wide(guess, count)


METHODS = {
    "A shift search, then 1 start": shift_and_starts(1),
    "A shift search, then 30 starts": shift_and_starts(30),
    "A shift search, then 60 starts": shift_and_starts(60),
    "A shift search and eigentrajectories": trajectories(1),
    "The same, with 30 starts about their prediction": trajectories(30),
    "40 turns, each slid into place": sliding(40),
    "100 turns, each slid into place": sliding(100),
    "The tracker's: 150 turns": sliding(Settings.wide_starts),
}


def trials(frames, target, truth, pairs):
    """For each jump: its search, the lens of that, and the poses before and after."""

    def crop(index, about, margin, factor):
        middle, reach = LENS.project(about.translation), margin * LENS.fx / about.translation[2]
        return crop_frame(frames[index], None, LENS, np.r_[middle - reach, middle + reach], factor)

    for before, after in pairs:
        colors = ColorMemory.blank(crop(before, truth[before], 1.5, 1).srgb)
        for index in range(max(before - 4, 0), before + 1):
            part = crop(index, truth[index], 1.5, 1)
            seen = Sighting(gather_evidence(part.srgb, part.lens, colors.palette), truth[index])
            colors = colors.after(target.aspects, seen)
        part = crop(after, truth[before], 2.5, 2)
        evidence = gather_evidence(part.srgb, part.lens, colors.palette)
        search = Search(target.aspects, 1, Settings(), evidence, colors.table, seen, truth[before])
        yield search, part.lens, truth[before], truth[after]


def compare_searches(clips):
    rows = {(name, degrees): [] for name in METHODS for degrees in (25, 40)}
    for clip in clips:
        (target,), frames = clip.tracker.detector.targets, clip.frames(False)
        truth, predictor = target.renderer.camera_from_unit(clip.poses), Predictor(clip.model)
        for degrees in (25, 40):
            for search, lens, guess, true in trials(frames, target, truth, clip.jumps(degrees)):

                def predict(pose, search=search, lens=lens, predictor=predictor):
                    return predictor.poses(search, lens, pose)

                predict(slid(search, guess))  # its key views are made beforehand
                for name, method in METHODS.items():
                    began = time.process_time()
                    poses = method(search, guess, predict)
                    ms = 1e3 * (time.process_time() - began)
                    near = angles_rad(poses.rotation, true.rotation, target.symmetries) < 0.14
                    near &= abs(poses.translation - true.translation)[:, :2].max(axis=1) < 0.25
                    rows[name, degrees].append((near.any(), ms))
    print_header("Search", "25°", "40°", "ms")
    for name in METHODS:
        shares = [f"{100 * np.mean(rows[name, degrees], axis=0)[0]:.0f} %" for degrees in (25, 40)]
        print_row(name, *shares, f"{np.median(rows[name, 25] + rows[name, 40], axis=0)[1]:.1f}")
