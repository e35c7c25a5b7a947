"""`make tutorials`: run the tutorials, and write their outputs and pictures into the manual.

A tutorial's `python` and `sh` blocks run in order, in an empty folder. A `text` block holds what
the block before it printed. A picture follows a comment that names the file it is taken from, as
`<!-- from fit.png -->` or `<!-- from report.xlsx, sheet Findings, A1:F9 -->`.
"""

import argparse
import contextlib
import difflib
import importlib
import io
import linecache
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from doctools.pages import FENCE, TUTORIALS
from doctools.pictures import photograph, shrink

PICTURE = re.compile(
    r"<!-- from (?P<file>[^,]+?)(?:, sheet (?P<sheet>.+?)(?:, (?P<cells>[A-Z\d:]+))?)? -->\n"
    r"!\[.*\]\((?P<picture>.+)\)"
)
NUMBER = re.compile(r"(?<![\w.])(?<!\d-)[-+]?\d+(?!\d*-\d)(?:,\d{3})*(?:\.\d+)?%?(?!\w)")
TIMING = re.compile(r"[\d.,]+(?= (?:ms|s|times as fast)\b)")
TOLERANCE = 0.05
"""Training rounds differently on each processor and number of threads."""


def outputs(page: Path) -> list[tuple[re.Match[str], str]]:
    """Run a tutorial in the working folder. Gives each `text` block, with what it should hold."""
    found, printed, variables = [], "", {"__name__": "__main__"}
    for block in FENCE.finditer(page.read_text("utf-8")):
        if block["language"] == "text":
            lines = printed.strip("\n").splitlines()
            found.append((block, "".join(f"{line.rstrip()}\n" for line in lines)))
        elif block["language"] in ("python", "sh"):
            with contextlib.redirect_stdout(io.StringIO()) as stdout:
                (_python if block["language"] == "python" else _shell)(block["body"], variables)
            printed = stdout.getvalue()
    return found


def faults(page: Path) -> Iterator[str]:
    """Run a tutorial in the working folder, and say where the page is out of date."""
    for block, printed in outputs(page):
        if not agree(block["body"], printed):
            lines = block["body"].splitlines(), printed.splitlines()
            yield "\n".join(difflib.unified_diff(*lines, page.name, "printed", lineterm=""))
    for picture in PICTURE.finditer(page.read_text("utf-8")):
        if not Path(picture["file"]).exists():
            yield f"{page.name} has a picture from {picture['file']}, which it does not write."


def agree(shown: str, printed: str) -> bool:
    """Whether two outputs are the same but for spacing, timings and last digits."""
    texts = [TIMING.sub("0", text) for text in (shown, printed)]
    words = [NUMBER.sub("0", text).split() for text in texts]
    return words[0] == words[1] and all(map(_close, *map(NUMBER.findall, texts)))


def refresh(page: Path) -> None:
    """Run a tutorial in the working folder, and rewrite its outputs and pictures."""
    text = page.read_text("utf-8")
    for block, printed in reversed(outputs(page)):
        text = text[: block.start("body")] + printed + text[block.end("body") :]
    page.write_text(text, "utf-8")
    for picture in PICTURE.finditer(text):
        source = Path(picture["file"])
        if picture["sheet"]:
            source = photograph(source, picture["sheet"], picture["cells"])
        shrink(source, page.parent / picture["picture"])


def _close(shown: str, printed: str) -> bool:
    a, b = (float(number.replace(",", "").rstrip("%")) for number in (shown, printed))
    _, point, decimals = shown.partition(".")
    is_count = not point and not shown.endswith("%")
    places = 0 if decimals == "0" else len(decimals.rstrip("%"))  # pandas prints 5 as 5.0
    last_digit = 0 if is_count else 10.0**-places
    return abs(a - b) <= max(TOLERANCE * abs(a), 5 * last_digit)


def _python(code: str, variables: dict[str, Any]) -> None:
    name = "tutorial.py"  # messages quote the user's line
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    exec(compile(code, name, "exec"), variables)


def _shell(script: str, _: dict[str, Any]) -> None:
    """In this process, which saves importing PyTorch for each command."""
    for line in script.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        try:
            importlib.import_module(f"{program}.cli").main(arguments)
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"{line} exited with {stop.code}.") from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=lambda path: Path(path).resolve())
    parser.add_argument("--check", action="store_true", help="Only compare the outputs.")
    options = parser.parse_args()
    for page in options.pages or TUTORIALS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if not options.check:
                refresh(page)
            elif found := list(faults(page)):
                sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
