"""How a stored file names another, so that it can be moved, and published without a user's name."""

import getpass
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MOST_STEPS_UP = 3  # farther files would not be moved together


def reference_to(target: Path, holder: Path) -> str:
    """What the file or dataset at `holder` stores, to find `target` again.

    It is the way there from the folder that holds `holder`, or else the bare name, where that
    way would pass through the root or a home folder, or is long.
    """
    start, target = holder.resolve().parent, target.parent.resolve() / target.name
    common = next((folder for folder in (start, *start.parents) if folder in target.parents), None)
    if common is None or common == common.parent:
        return target.name
    up, down = len(start.relative_to(common).parts), target.relative_to(common).parts
    homes = _homes()
    climbs_home = up > 0 and any(common == home or common in home.parents for home in homes)
    personal = {"home", "users", *(home.name.casefold() for home in homes), *_user_names()}
    if up > _MOST_STEPS_UP or climbs_home or personal & {part.casefold() for part in down[:-1]}:
        return target.name
    return str(PurePosixPath(*[".."] * up, *down))


def candidates(reference: str, holder: Path) -> list[Path]:
    """What exists where a stored reference may lead, likeliest first. Check what it holds.

    After the stored way, the bare name is tried beside `holder`, in the folder above that and in
    the working directory. An absolute path, as the first release stored, works too.
    """
    start, name = holder.resolve().parent, reference.replace("\\", "/").rpartition("/")[2]
    places = [start / reference, start / name, start.parent / name, Path.cwd() / name]
    return [path for path in dict.fromkeys(map(_normal, places)) if os.path.exists(path)]  # noqa: PTH110


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _homes() -> list[Path]:
    with suppress(RuntimeError):  # a container's user may have none
        return [Path.home().resolve()]
    return []


def _user_names() -> list[str]:
    with suppress(KeyError, OSError, ImportError):
        return [getpass.getuser().casefold()]
    return []
