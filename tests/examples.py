"""Reading and running the code blocks of a manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(text, languages=("python", "sh", "toml")):
    """Pairs of language and code. A `console` block needs the reader's own files or machines."""
    return [block for block in _BLOCK.findall(text) if block[0] in languages]


def commands(code):
    """The words after `eigenpose`, for each line that starts with it."""
    lines = [line.removeprefix("$ ") for line in code.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("eigenpose ")]


def run(examples, cli):
    """Run a page's blocks in order, in the working folder. Returns each command's last output."""
    namespace, printed = {}, {}
    for language, code in examples:
        if language == "python":
            exec(compile(code, "<example>", "exec"), namespace)
        elif language == "toml":
            if named := re.match(r"# (\S+\.toml)", code):
                Path(named[1]).write_text(code, encoding="utf-8")
        else:
            for words in commands(code):
                ran = cli(*words)
                assert ran.status == 0, f"eigenpose {shlex.join(words)}\n{ran.err}"
                printed[words[0]] = ran.out
    return printed
