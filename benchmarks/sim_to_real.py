"""Does generated data train a detector that works on photographs?

One small network is trained on generated scenes of the four LM-O models, and on the models rendered
alone and pasted over photographs. Each is scored on 40 real LM-O frames.
"""

import argparse
import contextlib
import io
import json
import shutil
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import centre_net
import cv2
import numpy as np
import torch
from common import DATA, print_header, print_row
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from eigenpose import render
from eigenpose.core import Rigid
from eigenpose.scenes import load_model, make_scene

MODELS, REAL = DATA / "photos/lmo/models", DATA / "photos/lmo/val/000002"
IDS = [5, 8, 9, 10]
SHRINK = 2  # the network sees frames of 320 x 240
LEAST_VISIBLE = 0.1  # BOP's rule for a target; a box on a more hidden object is neither way
LEAST_LEARNT = 0.3  # of an instance in view, or the network learns to box any patch of its colour
DISTANCES = (0.7, 1.25)  # metres, as in the first 20 frames
N_LIGHTS = 6  # for each object's grid of views, each at another distance
GRIDS = {"upright": "hemisphere:5", "random": "random:140"}
KINDS = ["generated", "mixed", *GRIDS, "same-poses"]  # "mixed" has both grids
PHOTOGRAPHS = {
    "skimage": "data/astronaut.png data/brick.png data/camera.png data/chelsea.png data/coffee.png "
    "data/coins.png data/grass.png data/gravel.png data/ihc.png data/motorcycle_left.png "
    "data/motorcycle_right.png data/page.png data/rocket.jpg",
    "sklearn": "datasets/images/china.jpg datasets/images/flower.jpg",
}


@cache
def gather_backgrounds(folder):
    """The photographs that come with two libraries, and the textures of other scanned objects."""
    files = [
        Path(find_spec(package).origin).parent / name
        for package, names in PHOTOGRAPHS.items()
        for name in names.split()
    ]
    files += sorted([*DATA.glob("objects/ycb_*/*.png"), *DATA.glob("objects/*/textures/*diff*")])
    folder.mkdir(exist_ok=True)
    for number, file in enumerate(files):
        shutil.copy(file, folder / f"{number}{file.suffix}")
    return folder


def read_coco(folder, object_id=None):
    """An export's examples. `object_id` names the object of a dataset that has only one."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(folder / "annotations.json")
    examples = []
    for image in coco.dataset["images"]:
        rows = coco.imgToAnns[image["id"]]
        classes = np.array([IDS.index(object_id or row["category_id"]) for row in rows], int)
        boxes = np.reshape([row["bbox"] for row in rows], (-1, 4)).astype(float)
        boxes[:, 2:] += boxes[:, :2]
        pixels = np.asarray(Image.open(folder / "images" / image["file_name"]))
        examples.append(centre_net.Example(pixels, classes, boxes))
    return examples


def generated(scenes, work):
    examples = read_coco(render.export_dataset(scenes, tempfile.mkdtemp(dir=work), "coco"))
    for index, (image, classes, boxes) in enumerate(examples):
        labels = scenes.labels(index)
        kept = labels.visible_fraction[labels.pixels_visible > 0] >= LEAST_LEARNT
        examples[index] = centre_net.Example(image, classes[kept], boxes[kept])
    return examples


def pasted(object_id, seed, work, **options):
    """One object's views, each over a crop of a photograph."""
    model, folder = MODELS / f"obj_{object_id:06}.ply", Path(tempfile.mkdtemp(dir=work))
    scene = make_scene(model, unit="mm", color=True, ambient=0.25, seed=seed, **options)
    views = render.render_dataset(scene, folder / "views.zarr")
    backgrounds = gather_backgrounds(work / "backgrounds")
    render.export_dataset(views, folder / "coco", "coco", backgrounds=backgrounds, seed=seed)
    return read_coco(folder / "coco", object_id)


def grid_cut_outs(views, n_lights, work):
    """Views of a grid, from several distances and under several lights."""
    examples, rng = [], np.random.default_rng(0)
    for object_id in IDS:
        radius = load_model(MODELS / f"obj_{object_id:06}.ply", unit="mm").radius
        for turn, metres in enumerate(np.geomspace(*DISTANCES, n_lights)):
            examples += pasted(
                object_id,
                N_LIGHTS * object_id + turn,
                work,
                views=views,
                size="320x240",
                intrinsics="288,288,159.5,119.5",
                distance=metres / radius,
                offset=0.5 if views.startswith("random") else None,
                lights="dir:{},{},-1".format(*rng.uniform(-1, (1, 0.3))),
                lights_frame="camera",
            )
    return examples


def same_pose_cut_outs(scenes, work):
    """Every instance that the scenes show, alone in its pose there, under lights of its own."""
    tables, examples = [scenes.labels(i) for i in range(len(scenes))], []
    for object_id in IDS:
        rows = [
            t.camera_from_object[(t.object_id == object_id) & (t.pixels_visible > 0)]
            for t in tables
        ]
        poses = Rigid.concatenate(rows).as_matrix()
        lights = {"lights": "random:1", "lights_per_view": True}
        examples += pasted(object_id, object_id, work, poses=poses, camera=scenes.lens, **lights)
    return examples


def real_truth():
    """The real frames' visible boxes, as a COCO set."""
    poses, infos = (json.loads((REAL / f"scene_{n}.json").read_bytes()) for n in ("gt", "gt_info"))
    rows = []
    for frame in poses:
        for pose, info in zip(poses[frame], infos[frame], strict=True):
            x, y, width, height = info["bbox_visib"]
            box = {"bbox": [x, y, width + 1, height + 1], "area": info["px_count_visib"]}
            where = {"id": len(rows) + 1, "image_id": int(frame), "category_id": pose["obj_id"]}
            rows.append(where | box | {"iscrowd": int(info["visib_fract"] < LEAST_VISIBLE)})
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": frame} for frame in sorted(map(int, poses))],
        "categories": [{"id": object_id} for object_id in IDS],
        "annotations": rows,
    }
    truth.createIndex()
    return truth


def score(network, frames):
    """COCO's AP at IoU 0.5 and over 0.5 to 0.95, then each object's AP at 0.5."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth, found = real_truth(), []
        numbers = [image["id"] for image in truth.dataset["images"]][frames]
        for number in numbers:
            image = np.asarray(Image.open(REAL / f"rgb/{number:06}.jpg").reduce(SHRINK))
            for index, chance, box in centre_net.detect(network, image):
                box = (SHRINK * np.r_[box[:2], box[2:] - box[:2]]).tolist()
                where = {"image_id": number, "category_id": IDS[index]}
                found.append(where | {"bbox": box, "score": chance})
        scoring = COCOeval(truth, truth.loadRes(found), "bbox")
        scoring.params.imgIds = numbers
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"][..., 0, -1]  # (IoU, recall, object)
    return [float(x) for x in (precision[0].mean(), precision.mean(), *precision[0].mean(axis=0))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--images", type=int, default=800)
    add("--steps", type=int, default=4000)
    add("--seeds", type=int, default=3, help="how many networks to train on each kind of data")
    add(
        "--data",
        choices=KINDS,
        nargs="+",
        default=["generated", "mixed", "random"],
        help="the kinds to train on",
    )
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="an option of generate")
    add("--tune", action="store_true", help="score only the first 20 frames, to choose by")
    add("--quick", action="store_true", help="only see that it runs")
    args = parser.parse_args()
    if args.quick:
        args.images, args.steps, args.seeds = 8, 20, 2
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    halves = {"first 20": slice(20)} | ({} if args.tune else {"last 20": slice(20, 40)})
    given = dict(each.split("=", 1) for each in args.set)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)

        @cache
        def scenes(seed):
            options = {"images": args.images, "size": "320x240", "unit": "mm", "seed": seed}
            return render.generate_dataset(MODELS, work / f"{seed}.zarr", **options | given)

        @cache
        def grid(kind):
            views, n_lights = ("random:2", 1) if args.quick else (GRIDS[kind], N_LIGHTS)
            return grid_cut_outs(views, n_lights, work)

        def examples_of(kind, seed):
            if kind == "generated":
                return generated(scenes(seed), work)
            if kind == "same-poses":
                return same_pose_cut_outs(scenes(seed), work)
            return grid(kind) if kind in GRIDS else grid("upright") + grid("random")

        print_header("Data", "Images", "Seed", "Frames", "AP50", "AP", *IDS, "Training, CPU s")
        for kind in args.data:
            scores = {half: [] for half in halves}
            for seed in range(args.seeds):
                examples, start = examples_of(kind, seed), time.process_time()
                network = centre_net.train(examples, len(IDS), args.steps, seed)
                spent = round(time.process_time() - start)
                for half, frames in halves.items():
                    scores[half].append(score(network, frames))
                    print_row(kind, len(examples), seed, half, *scores[half][-1], spent)
            for half, rows in scores.items() if args.seeds > 1 else ():
                print_row(kind, "", "mean", half, *np.mean(rows, axis=0), "")
                print_row(kind, "", "deviation", half, *np.std(rows, axis=0, ddof=1), "")


if __name__ == "__main__":
    main()
