"""The README and the manual: their Python runs, and their links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import databots.plugin  # noqa: F401 (a page that imported it first would take its nodes away again)
from rspn.graph import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_in(page, language="python"):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


# test_install.py runs the README's.
@pytest.mark.parametrize("page", list(filter(code_in, PAGES[1:])), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("node", "task"):
        registry.names(kind)
    # What a page registers must not reach the tests that list every node.
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    (tmp_path / "page.py").write_text(code_in(page), "utf-8")
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
