"""Tracking: accuracy, losses and speed on rendered videos, beside OpenCV's `rapid`, and ViSP's.

    python benchmarks/track.py [--quick] [--tuning] [--frames 100] [--videos DIR] [PART...]

The parts are follow, jumps, hidden, rapid, searches, visp and memory. Videos are drawn once into
DIR, at about 0.15 CPU seconds a frame. Without --tuning, nothing was fitted on the objects.
"""

import argparse
import resource
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import track_visp
from common import OBJECTS, print_header, print_row
from track_searches import compare_searches
from track_videos import LENS, Clip, unseen_objects

from eigenpose.core import Rigid
from eigenpose.core.video import VideoWriter
from eigenpose.detection.tracking import track_video

PARTS = ("follow", "jumps", "hidden", "rapid", "searches", "visp", "memory")


def percent(flags):
    return f"{100 * np.mean(flags):.1f} %"


def play(tracker, frames, start):
    """Each frame's pose or None, and its CPU milliseconds."""
    tracker.restart(start)
    poses, times = [], []
    for frame in frames:
        began = time.process_time()
        poses.append(tracker.update(frame)[0].camera_from_object)
        times.append(1e3 * (time.process_time() - began))
    return poses, np.array(times)


def follow(clips):
    print_header("Object", "Video", "Right", "Lost", "Over 20°", "Median error", "ms: median; mean")
    for occluded in (False, True):
        kind, every = "occluded" if occluded else "clear", []
        for name, clip in clips.items():
            frames = clip.frames(occluded)
            play(clip.tracker, frames[:3] + frames[20:22], clip.poses[0])  # loads compiled loops
            poses, times = play(clip.tracker, frames, clip.poses[0])
            every.append(np.column_stack([clip.errors(poses), times])[1:])
            print_following(name, kind, every[-1])
        print_following("**all**", kind, np.concatenate(every))


def print_following(name, kind, rows):
    degrees, metres, times = rows.T
    seen = np.isfinite(degrees)
    shares = map(percent, (Clip.right(rows), ~seen, degrees[seen] > 20))
    error = f"{np.median(degrees):.2f}°, {1e3 * np.median(metres):.1f} mm"
    print_row(name, kind, *shares, error, f"{np.median(times):.1f}; {times.mean():.1f}")


def jumps(clips):
    """Frames are dropped, so the object also moves as far as it would have in that time."""
    print_header("Jump", "Trials", "Median shift", "Right at once", "Right a frame later", "ms")
    for degrees in (25, 40):
        rows = []
        for clip in clips.values():
            frames = clip.frames(False)
            for before, after in clip.jumps(degrees):
                shown = [*range(before - 4, before + 1), after, after + 1]
                poses, times = play(clip.tracker, [frames[i] for i in shown], clip.poses[shown[0]])
                shift = np.linalg.norm(np.subtract(*clip.poses.translation[[before, after]]))
                rows.append([shift, *Clip.right(clip.errors(poses, shown))[-2:], times[-2]])
        shifts, at_once, later, times = np.transpose(rows)
        cells = f"{1e3 * np.median(shifts):.0f} mm", percent(at_once), percent(later)
        print_row(f"{degrees}°", len(rows), *cells, f"{times.mean():.1f}")


def hidden(clips):
    """Ten frames are replaced by another object's, which shows another scene too."""
    print_header("Trials", "Said lost while gone", "Right within 1; 10 frames of returning", "ms")
    names, rows = list(clips), []
    for name, other in zip(names, names[1:] + names[:1], strict=True):
        clip, frames, others = clips[name], clips[name].frames(False), clips[other].frames(False)
        for first in range(0, len(frames) - 29, 30):
            shown = frames[first : first + 30]
            shown[10:20] = others[first + 10 : first + 20]
            poses, times = play(clip.tracker, shown, clip.poses[first])
            right = Clip.right(clip.errors(poses, range(first, first + 30)))
            lost = np.mean([pose is None for pose in poses[10:20]])
            rows.append([lost, right[20], right[20:].any(), np.median(times[10:20])])
    lost, at_once, soon, times = np.transpose(rows)
    print_row(len(rows), percent(lost), f"{percent(at_once)}; {percent(soon)}", times.mean())


def rapid(clips):
    import cv2

    cv2.setNumThreads(1)
    # Lines and their reach in pixels: for each, the better of 10 and 20 on these videos.
    kinds = {"Rapid": (100, 10), "OLSTracker": (100, 10), "GOSTracker": (100, 20)}
    print_header("OpenCV's", "Video", "Right, never reset", "Right, reset after a failure", "ms")
    for kind, (lines, reach) in kinds.items():
        for occluded in (False, True):
            right, times = {False: [], True: []}, []
            for clip in clips.values():
                mesh = clip.model.vertices.astype(np.float32), clip.model.faces.astype(np.int32)
                frames = [np.ascontiguousarray(each[..., ::-1]) for each in clip.frames(occluded)]
                for resets, flags in right.items():
                    tracker, pose = getattr(cv2.rapid, kind).create(*mesh), clip.poses[0]
                    for index, frame in enumerate(frames):
                        state = [pose.as_rotvec_rad()[:, None], pose.translation[:, None].copy()]
                        began = time.process_time()
                        try:
                            _, *state = tracker.compute(frame, lines, reach, LENS.K, *state)
                            pose = Rigid.from_rotvec_rad(*(each.ravel() for each in state))
                        except cv2.error:  # no outline is left in the frame
                            pass
                        times += [time.process_time() - began] * resets
                        flags.append(Clip.right(clip.errors([pose], [index]))[0])
                        pose = clip.poses[index] if resets and not flags[-1] else pose
            shares = percent(right[False]), percent(right[True])
            print_row(kind, "occluded" if occluded else "clear", *shares, 1e3 * np.median(times))


def visp(folder):
    print_header("ViSP's", "Frames", "Lost", "Error: median; worst", "Overlay")
    for name, (frames, model, lens, truth) in track_visp.sequences().items():
        overlay = folder / f"{name}-overlay.mp4"
        results = track_video(frames, model, lens, start=truth[0], video=overlay)
        poses = [frame.objects[0].camera_from_object for frame in results]
        lost, error = sum(pose is None for pose in poses), "no truth"
        if len(truth) > 1 and not lost:
            gaps = truth.inverse() @ Rigid.stack(poses)
            degrees = np.degrees(np.linalg.norm(gaps.as_rotvec_rad(), axis=1))
            mm = 1e3 * np.linalg.norm(gaps @ model.center - model.center, axis=1)
            error = "; ".join(f"{f(degrees):.1f}°, {f(mm):.1f} mm" for f in (np.median, np.max))
        print_row(name, len(poses), lost, error, overlay)


def memory(clip, folder, n_frames):
    """One video, played forwards and backwards from a file, with its CSV written."""
    frames, path = clip.frames(False), folder / f"long-{n_frames}.mp4"
    if not path.exists():
        with closing(VideoWriter(draft := path.with_suffix(".part.mp4"))) as writer:
            for index in range(n_frames):
                phase = index % (2 * len(frames))
                writer.write(frames[min(phase, 2 * len(frames) - 1 - phase)], index / 30)
        draft.rename(path)
    del frames
    print_header("Frames", "Resident megabytes")
    options = {"start": clip.poses[0], "output": folder / "long.csv"}
    for count, _ in enumerate(track_video(path, clip.model, LENS, **options), 1):
        if count in (n_frames // 10, n_frames // 2, n_frames):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print_row(count, pages * resource.getpagesize() // 10**6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=PARTS)
    parser.add_argument("--quick", action="store_true", help="two objects, and 30 frames of each")
    parser.add_argument("--tuning", action="store_true", help="objects that the design has seen")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--videos", type=Path, default=Path(tempfile.gettempdir()) / "track-videos")
    args = parser.parse_args()
    args.videos.mkdir(parents=True, exist_ok=True)
    objects, first = (OBJECTS, 0) if args.tuning else (unseen_objects(), len(OBJECTS))
    clips = {
        name: Clip(source, seed, 30 if args.quick else args.frames, args.videos)
        for seed, (name, source) in enumerate(objects.items(), first)
        if not args.quick or seed % 3 == 0
    }
    parts = {
        "follow": lambda: follow(clips),
        "jumps": lambda: jumps(clips),
        "hidden": lambda: hidden(clips),
        "rapid": lambda: rapid(clips),
        "searches": lambda: compare_searches(clips.values()),
        "visp": lambda: visp(args.videos),
        "memory": lambda: memory(
            next(iter(clips.values())), args.videos, 300 if args.quick else 10_000
        ),
    }
    for part in args.parts:
        parts[part]()


if __name__ == "__main__":
    main()
