"""`make docs`: the README, the manual and a generated reference as a searchable site.

The pages keep their places in the repository, so their links need no rewriting. A broken link or
anchor fails the build, and so does a page that the README's table leaves out.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import yaml

from doctools.pages import ROOT

BUILD = ROOT / "build" / "docs"


def build(source: Path, out: Path, reference: Iterable[tuple[str, str, str]] = ()) -> int:
    """Build the pages of the checkout `source` as `out/site`, and return the exit status."""
    shutil.rmtree(out, ignore_errors=True)
    pages = out / "pages"
    shutil.copytree(source / "docs", pages / "docs")
    for file in [*source.glob("*.md"), Path(__file__).with_name("site.css")]:
        shutil.copy(file, pages)
    sections = _sections((source / "README.md").read_text("utf-8"))
    listed = {pages / path for paths in sections.values() for path in paths}
    for page in sorted(set(pages.glob("docs/**/*.md")) - listed):
        sys.exit(f"{page.relative_to(pages)} is missing from the README's table of the manual.")
    (pages / "reference").mkdir()
    for title, name, text in reference:
        (pages / "reference" / name).write_text(text, "utf-8")
        sections.setdefault("Reference", []).append({title: f"reference/{name}"})
    config = yaml.safe_load(Path(__file__).with_name("site.yml").read_text("utf-8"))
    config["nav"] = [{"Home": "README.md"}, *({title: at} for title, at in sections.items())]
    (out / "mkdocs.yml").write_text(yaml.safe_dump(config), "utf-8")
    # mkdocstrings finds the source on the path, and ruff beside this Python to lay out signatures.
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PYTHONPATH": str(source), "PATH": programs}
    zensical = [sys.executable, "-m", "zensical", "build", "--strict"]
    return subprocess.call(zensical, cwd=out, env=environment)


def _sections(readme: str) -> dict[str, list]:
    """The navigation: a section for each row of the table under "Manual"."""
    rows = re.findall(r"^\| (.+?) \|(.*)", readme.partition("\n## Manual\n")[2], re.MULTILINE)
    linked = {title: re.findall(r"\]\(([\w./-]+\.md)\)", cells) for title, cells in rows}
    return {title: paths for title, paths in linked.items() if paths}


if __name__ == "__main__":
    from doctools.reference import reference_pages

    status = build(ROOT, BUILD, reference_pages())
    if not status:
        print("To read it: python -m http.server -b 127.0.0.1 -d build/docs/site")
    sys.exit(status)
