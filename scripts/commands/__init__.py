"""One module per command, each with `add_arguments(parser)` and `run(args) -> Outcome`.

A command imports the heavy packages inside `run`, so that `--help` stays quick.
"""

from typing import Any, NamedTuple


class Outcome(NamedTuple):
    data: Any  # printed under --json
    text: str  # printed otherwise
    failed: bool = False  # part of the work failed: the exit status is 1
