"""Limits, refusals, hard numbers and the way back, through the calls and the commands."""

import getpass
import re
import zipfile

import openpyxl
import pytest
import torch

import rspn
from rspn.cells import import_workbook
from rspn.cli import main
from rspn.nodes import RNN, Arithmetic, Cast, Dense, Function, Prefix, Stack
from tests.cells.programs import PROGRAMS, close_to, columns_of, edited, recalculated, type_in

MODEL = """
inputs: {x: 2}
nodes: {y: {type: dense, size: 1, from: x}}
labels: {x: [warm, smelly]}
weights: {y.linear.weight: [[0.5, 0.6]], y.linear.bias: 1e-1}
"""


@rspn.register("cells_step")
class Step(rspn.Node):
    """y = STEPS[name](x, w)."""

    def __init__(self, name):
        super().__init__(output=rspn.Vector(1))
        self.name = name

    def setup(self, x: rspn.Vector):
        self.w = torch.nn.Parameter(torch.randn(2, 3, x.size))

    def step(self, x, state):
        return STEPS[self.name](x, self.w).reshape(-1, 1), None


def deep(x, w):
    for _ in range(100):
        x = (x + 1).sigmoid()
    return x.sum(1)


STEPS = {
    "long": lambda x, w: (x.flip(1) * w[0, 0]).sum(1) + x.flip(1).amax(1) + x.sin().sum(1),
    "deep": deep,
    "untaken errors": lambda x, w: torch.where(x > 0, x.log(), (-x).sqrt() + 1).sum(1),
    "huge": lambda x, w: (1e4 * x).sigmoid().sum(1) + (1e4 * x).softmax(1)[:, 0] - x[:, 0] ** 2,
    "masked": lambda x, w: x.masked_fill(x < 0, -torch.inf).softmax(1)[:, 0],
    "across": lambda x, w: (x[:, None, None, :3] @ w).sum((1, 2, 3)),
}


def alone(node, size=3):
    graph = rspn.Graph(x=size)
    graph.add("y", node, "x")
    return graph.build().double()


def words_in_a_loop():
    """An appliance on text feeds a loop of numbers."""
    graph = rspn.Graph(word=rspn.Text(), n=rspn.Integer())
    graph.add("start", Prefix(3), "word")

    def length(text: str, earlier: str) -> int:
        return len(text) + 10 * len(earlier)

    formula = "LEN({text})+10*LEN({earlier})"
    graph.add("size", Function(length, formula=formula), "start", rspn.delayed("start"))
    graph.add("total", Arithmetic("add"), "size", "n")
    graph.add("real", Cast("vector"), "total")
    graph.add("y", RNN(1, "linear"), "real")
    return graph.build().double()


WORDS = {"word": [["=1+1", "a", "banana"]], "n": [[1, 2, 3]]}


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    torch.manual_seed(0)
    folder, cases = tmp_path_factory.mktemp("hard"), {}
    for name in STEPS:
        x = torch.randn(1, 2, 700 if name == "long" else 4).double()
        x[..., 1] = 0.5
        cases[name] = alone(Step(name), x.shape[2]), {"x": x}
    cases["words"] = words_in_a_loop(), WORDS
    books = {
        name: rspn.export(net, folder / f"{name}.xlsx", data=data, rows=3)
        for name, (net, data) in cases.items()
    }

    def zero_a_weight(book):
        _, area = next(book.defined_names["y_w"].destinations)
        book["Weights"][area][0][1].value = None

    books["edited"] = edited(books["across"], "edited", zero_a_weight)
    books["stale"] = with_wrong_stored_value(books["deep"], folder / "stale.xlsx")
    stack = rspn.export(alone(Stack(width=1), 1), folder / "stack.xlsx", data={"x": [[1]]}, rows=3)
    books["typo"] = edited(stack, "typo", lambda b: type_in(b["Predict"], {"x": [1, "l", 1]}))
    return cases, books, recalculated(books)


def with_wrong_stored_value(book, path):
    with zipfile.ZipFile(book) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            wrong = re.sub(rb'(<c r="E2".*?</f><v>)[^<]*', rb"\g<1>99", source.read(name))
            copy.writestr(name, wrong if name.endswith("sheet1.xml") else source.read(name))
    return path


@pytest.mark.parametrize("name", [*STEPS, "words"])
@pytest.mark.slow
def test_hard_cases_agree_within_the_limits_of_a_formula(name, hard):
    cases, books, results = hard
    net, data = cases[name]
    expected = close_to(net(**data)[0]["y"].flatten().tolist())
    for book in [books[name], *(results[program][name] for program in PROGRAMS)]:
        assert columns_of(book)["predicted_y"][: len(expected)] == expected
    for (formula,) in openpyxl.load_workbook(books[name])["Predict"].iter_cols(None, None, 2, 2):
        text = str(formula.value)
        depths = [
            text.count("(", 0, m.end()) - text.count(")", 0, m.end())
            for m in re.finditer(r"\(", text)
        ]
        assert len(text) < 8192 and max(depths, default=0) <= 64


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_programs_really_recalculate(program, hard):
    _, books, results = hard
    assert columns_of(books["stale"])["predicted_y"][0] == 99
    expected = close_to(columns_of(books["deep"])["predicted_y"])
    assert columns_of(results[program]["stale"])["predicted_y"] == expected


@pytest.mark.parametrize("program", PROGRAMS)
def test_text_for_a_number_spoils_the_rest_of_its_sequence_visibly(program, hard):
    assert columns_of(hard[2][program]["typo"])["predicted_y"][1:] == ["x: not a number"] * 2


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_edited_weight_comes_back_after_another_program_saved_it(program, hard, tmp_path):
    cases, _, results = hard
    net, data = cases["across"]
    imported = import_workbook(results[program]["edited"], tmp_path / "run").net
    assert ((imported["y"].w - net["y"].w).abs() > 1e-12).sum() == 1
    expected = imported(**data)[0]["y"].flatten().tolist()
    assert columns_of(results[program]["edited"])["predicted_y"][:2] == close_to(expected)


def test_float32_weights_come_back_exactly(tmp_path):
    net = alone(Stack(3, 2, exact=True)).float()
    book = rspn.export(net, tmp_path / "book.xlsx", rows=1)
    import_workbook(book, tmp_path / "run")
    torch.testing.assert_close(
        rspn.load(tmp_path / "run").net.state_dict(), net.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda book: book["Weights"].cell(5, 2, "heavy"), "Weights!B5 is 'heavy'"),
        (lambda book: book["Weights"].cell(5, 2, "=1+1"), "Weights!B5 is a formula with no stored"),
        (lambda book: book.defined_names.pop("y_linear_bias"), "y_linear_bias is no longer"),
        (lambda book: book.remove(book["Model"]), "has no sheet Model"),
        (lambda book: book["Model"].cell(2, 1, "|{"), "sheet Model of .* was changed"),
    ],
)
def test_import_names_what_is_wrong(change, message, tmp_path):
    book = rspn.export(alone(Dense(2)), tmp_path / "book.xlsx", rows=1)
    with pytest.raises(rspn.InputError, match=message):
        import_workbook(edited(book, "changed", change), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("node", "options", "message"),
    [
        (lambda: Dense(17_000), {}, "needs 34,0.. columns, and a sheet has 16,384. A network 1/3"),
        (lambda: Stack(width=300), {"rows": 100}, "--rows 25 would fit"),
        (lambda: Dense(400_000), {}, "1,600,000 weights, and 1,000,000 can"),
        (
            lambda: Dense(2),
            {"rows": 1_000_000},
            r"cells, and Google Sheets .* rows of Predict would",
        ),
        (lambda: Dense(2), {"seed": -1, "trainable": True}, "seed should be 0 or more"),
        (lambda: Dense(2), {"rows": 0}, "1 to 1,048,575 live rows"),
        (lambda: Dense(700), {"layout": "neurons"}, "up to 2,000 links"),
        (lambda: Dense(2), {"data": {"x": torch.ones(5, 3)}, "rows": 4}, "needs 5 rows"),
        (lambda: Dense(2), {"data": {"x": torch.ones(5, 2)}}, r"should be \[rows, 3\]"),
        (lambda: Dense(2), {"labels": {"x": ["a"]}}, "one text for each"),
        (lambda: Dense(2), {"layout": "neurons", "trainable": True}, "Choose one"),
    ],
)
def test_refusals_come_before_anything_is_written(node, options, message, tmp_path):
    with pytest.raises(rspn.InputError, match=message):
        rspn.export(alone(node()), tmp_path / "book.xlsx", **options)
    assert not list(tmp_path.iterdir())


def test_import_names_a_damaged_file(tmp_path):
    book = rspn.export(alone(Dense(2)), tmp_path / "book.xlsx", rows=1)
    with zipfile.ZipFile(book) as parts, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in parts.namelist():
            cut.writestr(name, parts.read(name).replace(b"</sheetData>", b""))
    with pytest.raises(rspn.InputError, match=r"cut\.xlsx is damaged"):
        import_workbook(tmp_path / "cut.xlsx", tmp_path / "run")


def test_a_hand_set_model_exports_untrained_and_imports(tmp_path, capsys):
    model, data, book = (tmp_path / name for name in ("model.yaml", "cases.csv", "book.xlsx"))
    model.write_text(MODEL)
    data.write_text("Smelly;note;warm\n1;a;1\n0,5;b;0\n")
    assert command("export", model, book, "--data", data, "--rows", 2) == 0
    assert columns_of(book)["predicted_y"] == close_to([1.2, 0.4])
    assert command("import", book, "--out", tmp_path / "run") == 0
    assert rspn.load(tmp_path / "run").net["y"].linear.weight.tolist() == [[0.5, 0.6]]
    with zipfile.ZipFile(book) as parts:
        everything = b"".join(map(parts.read, parts.namelist())).decode()
    assert tmp_path.name not in everything and f"/{getpass.getuser()}/" not in everything

    before = book.read_bytes()
    model.write_text(MODEL.replace("[[0.5, 0.6]]", "[0.5]"))
    capsys.readouterr()
    for arguments, message in [
        (["export", model, book], "already exists"),
        (["export", model, book, "--data", book, "--overwrite"], "would replace the input"),
        (["export", model, book, "--overwrite"], "of shape [1, 2], got [0.5]"),
        (["export", tmp_path / "run", tmp_path / "book.ods"], ".xhtml or .onnx"),
        (["import", data, "--out", tmp_path / "other"], "not an xlsx workbook"),
        (["lesson", "latin", "--out", tmp_path / "latin.xlsx"], "Known: threshold"),
    ]:
        assert command(*arguments) == 2
        assert message in capsys.readouterr().err
    assert book.read_bytes() == before


def test_a_run_with_encodings_of_its_own_exports_as_a_plain_network(tmp_path):
    graph = rspn.Graph(x=1)
    graph.add("y", rspn.nodes.Dense(1), "x")
    run = rspn.save(graph.build(), tmp_path / "run", encodings={"vocabulary": ["a", "b"]})
    rspn.export(run, tmp_path / "own.xlsx", data={"x": torch.ones(1, 1)})
    expected = run.net(torch.ones(1, 1, 1))[0]["y"].item()
    assert columns_of(tmp_path / "own.xlsx")["predicted_y"][0] == pytest.approx(expected, abs=1e-6)
