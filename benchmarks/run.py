"""Run the benchmarks, or those named, and print their tables as Markdown.

python benchmarks/run.py [render_direct render_cycles build pose interfaces long_runs]
"""

import subprocess
import sys
from pathlib import Path

from common import DATA

PARTS = ["render_direct", "render_cycles", "build", "pose", "interfaces", "long_runs"]

if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit(f"Skipped: the benchmarks read real models from {DATA}, which is absent.")
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(__doc__)
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}", flush=True)
        # A process each, so that one part's threads and memory do not weigh on the next.
        subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True)
