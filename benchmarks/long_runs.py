"""Time and peak memory as a dataset grows elevenfold, and how soon bad requests are refused."""

import subprocess
import tempfile
from pathlib import Path

from common import EIGENPOSE, OBJECTS, measure_command, print_header, print_row, seconds


def main():
    print_header("Drill", "`so3:5`, s", "Peak MB", "`so3:11`, s", "Peak MB", "Time ratio")
    with tempfile.TemporaryDirectory() as folder:
        figures = {}
        for views in ("so3:5", "so3:11"):
            name = Path(folder, views.replace(":", "-"))
            dataset, space = f"{name}.zarr", f"{name}.npz"
            commands = {
                "render": (OBJECTS["drill"], "--views", views, "-o", dataset),
                "build": (dataset, "-o", space),
            }
            for command, words in commands.items():
                figures.setdefault(command, []).extend(measure_command(*EIGENPOSE, command, *words))
        for command, row in figures.items():
            print_row(f"`{command}`", *row, row[2] / row[0])

        print_header("Refused request", "Seconds")
        for options in ("--views so3:5000", "--size 1000000", "--views so3:50 --size 8192"):
            words = [*EIGENPOSE, "render", OBJECTS["drill"], "-o", Path(folder, "no.zarr")]
            print_row(
                f"`{options}`",
                seconds(subprocess.run, words + options.split(), capture_output=True),
            )


if __name__ == "__main__":
    main()
