"""The manual: its Python runs, its outputs are true, its links hold and its reference is whole."""

import inspect
import re
import runpy
from dataclasses import dataclass

import pytest
import typer

import databots.cli
import databots.plugin  # a page that imported it first would take its nodes away again
import rspn.cli
from doctools import site, tutorials
from doctools.pages import PAGES, README, TUTORIALS, code_in
from doctools.public import gaps, methods, public_names
from rspn.graph import registry
from tests.marks import slow_but


def name_of(page):
    return page.name


WITH_CODE = list(filter(code_in, PAGES))
QUICK = [page for page in WITH_CODE if page.stem not in ("growth", "invent", "training")]


# test_install.py runs the README's.
@pytest.mark.parametrize("page", slow_but(QUICK, WITH_CODE), ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if "import onnxruntime" in code_in(page):
        pytest.importorskip("onnxruntime")  # it comes late to a new Python
    monkeypatch.chdir(tmp_path)
    for kind in ("node", "task"):
        registry.names(kind)
    # What a page registers must not reach the tests that list every node.
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    (tmp_path / "page.py").write_text(code_in(page), "utf-8")
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("page", TUTORIALS, ids=name_of)
def test_a_tutorial_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults = list(tutorials.faults(page))
    assert not faults, "\n".join([*faults, "If that is right, run `make tutorials`."])


def test_a_stale_output_is_found_and_refreshed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 6\n```\n\n```python\nprint(7 * x)\n```\n\n```text\n24\n```\n")
    assert len(list(tutorials.faults(page))) == 1
    tutorials.refresh(page)
    assert page.read_text().endswith("```text\n42\n```\n")
    assert not list(tutorials.faults(page))


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("error  59.11, 1,417 rows", "error 59.14, 1,420 rows", True),
        ("loss 0.05, share 3%, part -5.0", "loss 0.04, share 4%, part -7.0", True),
        ("12.1 ms: 30 times as fast", "140.0 ms: 250 times as fast", True),
        ("error 59.11", "error 69.11", False),
        ("part -60.0", "part 60.0", False),
        ("5 findings", "4 findings", False),
        ("Orders!G122", "Orders!G121", False),
        ("until 2025-03-30", "until 2024-03-29", False),
        ("rent rises", "rent falls", False),
    ],
)
def test_outputs_may_differ_only_in_timings_and_last_digits(shown, printed, same):
    assert tutorials.agree(shown, printed) == same


@pytest.mark.parametrize("page", [README, *PAGES, *TUTORIALS], ids=name_of)
def test_links_hold_in_the_repository(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("link", "builds"), [("../README.md#manual", True), ("gone.md", False), ("#gone", False)]
)
def test_the_site_builds_only_if_its_links_hold(link, builds, tmp_path):
    pytest.importorskip("zensical")  # it needs more than the lowest versions
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("# A\n\n## Manual\n\n| Jobs | [B](docs/b.md) |\n")
    (tmp_path / "docs" / "b.md").write_text(f"# B\n\nA [quokka]({link}).\n")
    assert (site.build(tmp_path, tmp_path / "out") == 0) == builds
    if builds:
        assert "quokka" in (tmp_path / "out" / "site" / "search.json").read_text("utf-8")


def test_public_names_document_their_arguments_and_results():
    definitions = dict(public_names())
    assert {"rspn.scan", "rspn.nodes.Stack", "rspn.tables.read_table"} <= definitions.keys()
    for path, value in public_names().items():
        if inspect.isclass(value):
            definitions |= {f"{path}.{name}": method for name, method in methods(value).items()}
    found = [f"{path} lacks {gap}" for path, at in definitions.items() for gap in gaps(at)]
    assert not found, "\n".join(found)


def test_gaps_in_a_docstring_are_found():
    def halve(x, floor=False) -> float:
        """Halve a number, and perhaps take its floor.

        Args:
            x: Any number.
        """

    @dataclass
    class Point:
        x: float

    assert list(gaps(halve)) == ["the argument floor", "its result"]
    assert list(gaps(Point)) == ["a docstring", "the argument x"]


@pytest.mark.parametrize("cli", [rspn.cli, databots.cli], ids=["rspn", "databots"])
def test_every_command_and_option_has_help(cli):
    for name, command in typer.main.get_command(cli.app).commands.items():
        assert command.help, name
        assert [option.name for option in command.params if not option.help] == [], name
