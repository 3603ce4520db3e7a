"""Write scripts/loops.json: the loops that each command compiles, in the order that it needs them.

python benchmarks/list_loops.py [COMMAND...]

A first run hands the later ones to other processes. An entry that is out of date only costs time.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from eigenpose.core.precompiling import compiling_ahead, type_as_data, type_from_data
from eigenpose.scripts.cli import LOOPS, main

LENS = "--intrinsics 550,550,160,120"
# Each is preceded by the commands that make its input.
EXAMPLES = {
    "run": ["run -o run --views so3:2"],
    "render": ["render sample:bracket -o set.zarr --views so3:2"],
    "build": ["render sample:bracket -o set.zarr --views so3:2", "build set.zarr -o set.npz"],
    "estimate": [
        "run -o run --views so3:2",
        "export run/unseen/bracket.zarr -o unseen --overwrite",
        "estimate run/bracket.npz unseen/images/000000.png",
    ],
    "export": [
        "render sample:bracket -o set.zarr --views ring:3",
        "export set.zarr -o set --format bop",
    ],
    "generate": ["generate sample:bracket sample:mug -o scenes.zarr --images 1 --overwrite"],
    "detect": [
        "generate sample:bracket sample:mug -o scenes.zarr --images 1",
        "export scenes.zarr -o scenes",
        "detect scenes/images/000000.png --model sample:bracket --camera scenes/camera.json",
    ],
    "track": [
        f"render sample:bracket -o turn.zarr --views ring:30 --size 320x240 {LENS}",
        "export turn.zarr -o turn",
        f"track turn/images --model sample:bracket {LENS} -o poses.csv",
    ],
}


def record(words):
    """Run a command in this process, and write its loops' signatures to asked.json."""
    with compiling_ahead(LOOPS, "") as schedule:
        if main(words):
            sys.exit(1)
    found = {}
    for name, signatures in schedule.asked.items():
        with suppress(AttributeError, ValueError):  # a type that has no plain form
            plain = [list(map(type_as_data, signature)) for signature in signatures]
            if [tuple(map(type_from_data, each)) for each in plain] == signatures:
                found[name] = plain
    Path("asked.json").write_text(json.dumps(found))


def write(tasks):
    listed = json.loads(LOOPS.read_bytes()) if tasks else {"tasks": {}, "signatures": {}}
    signatures = {}
    for task in tasks or EXAMPLES:
        with tempfile.TemporaryDirectory() as folder:
            for line in EXAMPLES[task]:
                words = sys.executable, __file__, "--record", *line.split()
                subprocess.run(
                    words, check=True, cwd=folder, env=os.environ | {"EIGENPOSE_CACHE": folder}
                )
            asked = json.loads(Path(folder, "asked.json").read_text())
        listed["tasks"][task] = list(asked)
        for name, found in asked.items():
            known = signatures.setdefault(name, [])
            known += [each for each in found if each not in known]
    used = sorted({name for names in listed["tasks"].values() for name in names})
    listed["signatures"] = {name: (listed["signatures"] | signatures)[name] for name in used}
    parts = [
        f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in rows.items()) + "\n}"
        for part, rows in listed.items()
    ]
    LOOPS.write_text("{" + ",\n".join(parts) + "}\n")


if __name__ == "__main__":
    record(sys.argv[2:]) if sys.argv[1:2] == ["--record"] else write(sys.argv[1:])
