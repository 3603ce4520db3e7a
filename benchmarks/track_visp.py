"""The three model-based sequences of Debian's `visp-images-data`, with their models and cameras."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenpose.core import Lens, Rigid
from eigenpose.scenes import Model
from eigenpose.scenes.readers.polygons import triangulate

ROOT = Path("/usr/share/visp-images-data/ViSP-images")


class Sequence(NamedTuple):
    frames: Path
    model: Model
    lens: Lens
    poses: Rigid  # the true ones or, for real video, only the first


def polygons(path):
    """The faces of a CAO file that has only points, faces from points, and other files."""
    text = re.sub(r"#.*|name=.*|V1", "", path.read_text())
    for name in re.findall(r'load\("(.*)"\)', text):
        yield from polygons(path.parent / name)
    rows = [row.split() for row in text.splitlines() if row.strip() and "load" not in row]
    n = int(rows[0][0])
    points = np.array(rows[1 : n + 1], float)
    for row in rows[n + 4 : n + 4 + int(rows[n + 3][0])]:
        yield points[np.array(row[1:], int)]


def read_cao(path):
    faces = list(polygons(path))
    corners, sizes = np.concatenate(faces), np.array([len(face) for face in faces])
    triangles = triangulate(corners, np.arange(len(corners)), sizes)[0]
    return Model(corners, triangles, unit="m", name=path.stem)


def read_lens(path):
    camera = path.read_text().partition("<camera>")[2]
    numbers = (re.search(f"<{tag}>(.*)</", camera)[1] for tag in ("px", "py", "u0", "v0"))
    return Lens(640, 480, *map(float, numbers))


def real(folder, frames, stem):
    translation, rotvec = np.loadtxt(folder / f"{stem}.0.pos").reshape(2, 1, 3)
    model, lens = read_cao(folder / f"{stem}.cao"), read_lens(folder / f"{stem}.xml")
    return Sequence(folder / frames, model, lens, Rigid.from_rotvec_rad(rotvec, translation))


def sequences():
    simulated = ROOT / "mbt-depth/Castle-simu"
    truth = [np.loadtxt(file) for file in sorted((simulated / "CameraPose").iterdir())]
    return {
        "cube": real(ROOT / "mbt", "cube", "cube"),
        "castel": real(ROOT / "mbt-depth/castel", "castel", "chateau"),
        "Castle-simu": Sequence(
            simulated / "Images",
            read_cao(simulated / "Models/chateau.cao"),
            read_lens(simulated / "Config/chateau.xml"),
            Rigid.from_matrix(truth),
        ),
    }
