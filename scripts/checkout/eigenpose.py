"""With this folder on `sys.path`, `import eigenpose` finds the packages two folders above.

A checkout has no folder called eigenpose, and Blender's Python knows nothing of pip's links.
"""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parents[2])]
