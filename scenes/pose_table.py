"""The poses CSV: one row per image, written by `export`, read by `import` and `render`."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import EigenposeError, Rigid
from .grids import RING_COLATITUDE_DEG
from .rotations import nearest_rotations, rotation_from_angles

MATRIX = tuple(f"r{row}{column}" for row in "123" for column in "123")
QUATERNION = ("qw", "qx", "qy", "qz")
TRANSLATION = ("tx", "ty", "tz")
INTRINSICS = ("fx", "fy", "cx", "cy")
_ANGLES = ("azimuth", "colatitude", "elevation", "roll")
_COLUMNS = {
    **{name: name for name in ("mask", "light", *MATRIX, *QUATERNION, *TRANSLATION, *INTRINSICS)},
    **dict.fromkeys(("file", "filename", "image", "imagefile", "path", "photo"), "file"),
    **{angle + unit: angle for angle in _ANGLES for unit in ("", "deg", "degrees")},
    **dict.fromkeys(("angle", "angledeg", "angledegrees"), "azimuth"),
}
_SUMMARIES = ("total", "totals", "sum", "average", "mean")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED = re.compile(r"[-+]?[0-9]{1,3}([,.'\s])[0-9]{3}(?:\1[0-9]{3})*(?!\1)[,.][0-9]+")
_QUATERNION_ROUNDING = 0.02  # how far from unit length two typed decimals can leave one


class PoseTable(NamedTuple):
    files: list[str]  # each light of each view in turn
    masks: list[str]  # one per view; empty where there is none
    camera_from_object: np.ndarray  # (n_views, 4, 4); NaN for translations that are not given
    intrinsics: tuple[float, ...] | None
    by_angles: bool = False  # whether the rotations were given as view angles


class _Table:
    """The cells under each column that we know, whatever the separator or the header's case."""

    def __init__(self, path: Path, files: bool) -> None:
        self.path = path
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        except UnicodeDecodeError:
            raise EigenposeError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from None
        start, separator, self.header = self._find_header(lines, files)
        reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
        self.rows: list[list[str]] = []
        self.lines: list[int] = []
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not any(cells) or cells[0].startswith("# "):
                continue
            if _names(cells[:1]) == self.header[:1] and _names(cells) == self.header:
                continue  # two files joined
            self.lines.append(start + 1 + reader.line_num)
            self.rows.append(cells + [""] * (len(self.header) - len(cells)))
            if cells[0].lower().rstrip(":") in _SUMMARIES:
                raise self.error(-1, f"{cells[0]!r} sums up the rows and is no pose; delete it")
            if any(cells[len(self.header) :]):
                raise self.error(-1, "has more cells than the header; quote any that hold commas")
        if not self.rows:
            raise EigenposeError(f"{path} has no rows under its header; add one for each image.")

    def _find_header(self, lines: list[str], files: bool) -> tuple[int, str, list[str]]:
        for start, line in enumerate(lines[:50]):
            for separator in ",;\t|":
                names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
                known = [name for name in names if name in _COLUMNS.values()]
                if _is_header(known, line, separator, files):
                    if twice := [name for name in known if known.count(name) > 1]:
                        raise EigenposeError(f"{self.path} has two {twice[0]} columns; keep one.")
                    return start, separator, names
        raise EigenposeError(
            f"{self.path} has no header that names {'a file column and ' * files}a pose: "
            "azimuth_deg, r11 to r33, or qw, qx, qy and qz."
        )

    def error(self, row: int, cause: str) -> EigenposeError:
        return EigenposeError(f"{self.path}, line {self.lines[row]}: {cause}.")

    def text(self, name: str) -> list[str]:
        if name not in self.header:
            return [""] * len(self.rows)
        column = self.header.index(name)
        return [row[column] for row in self.rows]

    def numbers(self, *names: str) -> np.ndarray | None:
        """The columns (row, name), or None if they are all absent or blank."""
        columns = [self.text(name) for name in names]
        if not any(map(any, columns)):
            return None
        if absent := [name for name in names if name not in self.header]:
            raise EigenposeError(
                f"{self.path} has no {absent[0]} column; {_listed(names)} go together."
            )
        return np.stack([self._parse(*each) for each in zip(names, columns, strict=True)], axis=1)

    def _parse(self, name: str, cells: list[str]) -> np.ndarray:
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            # No angle reaches a thousand degrees, so there a comma can only be a decimal mark.
            if _MAYBE_THOUSANDS.fullmatch(cell) and name in (*TRANSLATION, *INTRINSICS):
                raise self.error(row, f"{name} {cell!r} reads two ways; use a decimal point")
            plain = cell.replace(grouped[1], "") if (grouped := _GROUPED.fullmatch(cell)) else cell
            plain = plain.replace(",", ".").replace("\u2212", "-").removesuffix("\u00b0")
            if not _NUMBER.fullmatch(plain) or not np.isfinite(float(plain)):
                raise self.error(row, f"{name} is {cell!r}; write a plain number, such as -1.5")
            values[row] = float(plain)
        return values


def _is_header(known: list[str], line: str, separator: str, files: bool) -> bool:
    if files:
        return "file" in known and len(known) > 1
    # A lone column has no separator to find, so the first one tried must not split decimal commas.
    return bool({"azimuth", "r11", "qw"} & set(known)) and (separator in line or separator == "|")


def _names(cells: list[str]) -> list[str]:
    squeezed = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    return [_COLUMNS.get(name, name) for name in squeezed]


def _listed(names: tuple[str, ...]) -> str:
    return f"{names[0]} to {names[-1]}"


def _rotations(table: _Table, up: str) -> np.ndarray:
    if (values := table.numbers(*MATRIX)) is not None:
        rotations, wrong = nearest_rotations(values.reshape(-1, 3, 3))
        if wrong.any():
            raise table.error(int(wrong.argmax()), "r11 to r33 are not a rotation; check them")
        return rotations
    if (values := table.numbers(*QUATERNION)) is not None:
        wrong = np.abs(np.linalg.norm(values, axis=1) - 1) > _QUATERNION_ROUNDING
        if wrong.any():
            raise table.error(int(wrong.argmax()), "qw to qz are not a unit quaternion; check them")
        return Rigid.from_quaternion_xyzw(np.roll(values, -1, axis=1)).rotation
    return _rotations_from_angles(table, up)


def _rotations_from_angles(table: _Table, up: str) -> np.ndarray:
    # Taking the default for a column that is there, but misspelt or in radians, would be silent.
    for name in set(table.header) - set(_ANGLES):
        if name.startswith(("azim", "colat", "elev", "roll", "pitch", "tilt")):
            raise EigenposeError(
                f"{table.path}: column {name!r} is not understood; the angles are azimuth_deg, "
                "colatitude_deg or elevation_deg, and roll_deg."
            )
    azimuth, colatitude, elevation, roll = (table.numbers(name) for name in _ANGLES)
    if azimuth is None:
        raise EigenposeError(
            f"{table.path} gives no rotations; add azimuth_deg, r11 to r33, or qw, qx, qy and qz."
        )
    if colatitude is None:
        colatitude = 90 - elevation if elevation is not None else 0 * azimuth + RING_COLATITUDE_DEG
    angles = np.hstack([azimuth, colatitude, 0 * azimuth if roll is None else roll])
    return rotation_from_angles(*np.radians(angles).T, up=up)


def _rows_by_view(table: _Table, poses: np.ndarray) -> np.ndarray:
    """Row numbers (view, light). Rows with one pose and different lights are one view."""
    lights = table.numbers("light")
    if lights is None or np.ptp(lights) == 0:
        return np.arange(len(poses))[:, None]
    views: dict[bytes, list[int]] = {}
    for row, pose in enumerate(poses):
        views.setdefault(pose.tobytes(), []).append(row)
    ordered = [sorted(rows, key=lights[:, 0].__getitem__) for rows in views.values()]
    every = np.unique(lights)
    for rows in ordered:
        if not np.array_equal(lights[rows, 0], every):
            raise table.error(rows[0], f"this pose needs one row for each of {len(every)} lights")
    return np.array(ordered)


def read_pose_table(path: Path, up: str = "z", files: bool = True) -> PoseTable:
    """The images and poses that a CSV lists. `up` is the axis that its angles turn about.

    Unless `files`, it need name no images.
    """
    try:
        table = _Table(path, files)
    except csv.Error as error:
        raise EigenposeError(f"{path} is not a CSV file ({error}); save it as one.") from None
    except (FileNotFoundError, IsADirectoryError):
        raise EigenposeError(f"{path} does not exist; check the path of the poses CSV.") from None
    names, seen = table.text("file"), set()
    for row, file in enumerate(names if files else ()):
        if not file or file in seen:
            raise table.error(row, f"{file} is listed twice" if file else "no file is named")
        seen.add(file)
    rotations, translations = _rotations(table, up), table.numbers(*TRANSLATION)
    poses = Rigid(
        rotations, np.full(3, np.nan) if translations is None else translations
    ).as_matrix()
    lenses = table.numbers(*INTRINSICS)
    if lenses is not None and (other := ~np.isclose(lenses, lenses[0]).all(axis=1)).any():
        raise table.error(int(other.argmax()), "fx to cy change, and a dataset has one camera")
    rows, masks = _rows_by_view(table, poses), table.text("mask")
    return PoseTable(
        [names[row] for row in rows.flat],
        [masks[row] for row in rows[:, 0]],
        poses[rows[:, 0]],
        None if lenses is None else tuple(lenses[0].tolist()),
        not any(table.text("r11") + table.text("qw")),
    )


def write_pose_table(path: Path, table: PoseTable) -> None:
    """Write every number in full, leaving out the columns that are unknown."""
    poses = table.camera_from_object
    n_lights = len(table.files) // len(poses)
    header, numbers = [*MATRIX], [poses[:, :3, :3].reshape(-1, 9)]
    if np.isfinite(poses).all():
        header += TRANSLATION
        numbers.append(poses[:, :3, 3])
    if table.intrinsics is not None:
        header += INTRINSICS
        numbers.append(np.tile(table.intrinsics, (len(poses), 1)))
    by_view = np.hstack(numbers)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["file", "mask", "light", *header])
        for index, name in enumerate(table.files):
            view, light = divmod(index, n_lights)
            writer.writerow([name, table.masks[view], light, *by_view[view].tolist()])
