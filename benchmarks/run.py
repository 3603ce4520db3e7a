"""Run the benchmarks, or those named, and print their tables as Markdown.

Each is also a program of its own, whose first lines give its options.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from common import DATA

PARTS = [
    *(
        "generate",
        "sim_to_real",
        "render_direct",
        "render_large",
        "render_cycles",
        "reading",
        "exports",
    ),
    *("detect", "track"),
    *("build", "transformer", "pose", "eigenspaces"),
    *("load_models", "interfaces", "long_runs"),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", metavar="PART", nargs="*", default=PARTS, help=" ".join(PARTS))
    parser.add_argument("--list", action="store_true", help="print their names")
    args = parser.parse_args()
    if args.list:
        print(*PARTS, sep="\n")
        sys.exit()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no {min(unknown)}; choose from {', '.join(PARTS)}")
    if not DATA.is_dir():
        sys.exit(f"Skipped: the benchmarks read real models from {DATA}, which is absent.")
    failed = []
    for part in args.parts:
        print(f"\n## {part}", flush=True)
        # A process each, so that one part's threads and memory do not weigh on the next.
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")]).returncode:
            failed.append(part)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
