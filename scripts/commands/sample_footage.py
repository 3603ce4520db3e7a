"""`sample:photo` and `sample:video`, which stand in for a user's own and bring their camera."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ...core import EigenposeError
from .camera_arguments import camera_from

if TYPE_CHECKING:
    from ...core import CameraSource


@contextmanager
def footage(
    sources: list[Path], sample: str, args: argparse.Namespace
) -> Iterator[tuple[list[Path], "CameraSource"]]:
    """The files to read, and their camera. The `sample` is drawn into a temporary file."""
    camera = camera_from(args)
    if [str(each).lower() for each in sources] != [f"sample:{sample}"]:
        if camera is None:
            raise EigenposeError("Give the camera with --camera FILE or --intrinsics FX,FY,CX,CY.")
        yield sources, camera
        return

    from ...render.generating import samples

    with TemporaryDirectory(prefix="eigenpose-") as folder:
        write = samples.write_photo if sample == "photo" else samples.write_video
        path, lens = write(Path(folder))
        yield [path], camera or lens
