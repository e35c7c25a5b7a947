"""A sheet that evolves a threshold neuron: one parent and one mutated child a row."""

from rspn.cells.expressions import Expr, apply, at, carried, keep, literal, previous, total, where
from rspn.cells.fields import named
from rspn.cells.learning import Examples, Learning, finish, learned_names, setting
from rspn.cells.model import Model, Signals, columns, kept
from rspn.cells.sheets import Rows, Sheet

USE = (
    "Each row of Updates is a generation. The child is the parent with every weight moved at "
    "random, and it becomes the next parent unless its loss is higher. The loss is how far "
    "the sum lies on the wrong side of the threshold, over the first {cases} rows of Examples. "
    "Train has the size of a mutation, the seed and the starting weights. Predict answers with "
    "the last parent."
)
# Park and Miller's generator. Its products stay below 2^46, so every program gets them exactly.
_MULTIPLIER, _MODULUS = 16807, 2**31 - 1


def evolution(model: Model, examples: Examples, cases: int, generations: int) -> Learning:
    panel, sheet = Sheet("Train"), Rows("Updates", generations + 1)
    panel.line("A neuron that evolves", style="title")
    size, seed = setting(panel, "Mutation", 0.2, gap=1), setting(panel, "Seed", 1)
    done = sheet.show(keep(sheet.position - 1, "generation"), "plain")
    first = named(done.equals(0), "is the first row")
    parent = {name: columns(name, model.weights[name].shape) for name in learned_names(model)}
    cells = [cell for part in parent.values() for cell in part.flat]
    draws = []

    def last_draw(column: Expr) -> Expr:
        number = where(first, _scrambled(_scrambled(seed + 1)), previous(column))
        for cell in cells:
            draws.append(number := keep(_scrambled(number), f"random number for {cell.name}"))
        return number

    sheet.wanted.append(carried("last random number", last_draw))
    moves = (size * (2 * draw / _MODULUS - 1) for draw in draws)
    child = {
        name: kept(
            [c + next(moves) for c in part.flat],
            [f"child's {c.name}" for c in part.flat],
            part.shape,
        )
        for name, part in parent.items()
    }

    rows = [literal(row) for row in range(1, cases + 1)]
    inputs = [examples.inputs_at(row) for row in rows]

    def loss(weights: Signals, whose: str) -> Expr:
        misses, (goal,) = [], examples.targets
        for number, (row, given) in enumerate(zip(rows, inputs, strict=True), 1):
            fires = model.step(given, {}, weights).outputs[goal.output].flat[0]
            threshold, summed = fires.args
            fires.name, summed.name = (f"{whose} {x}, example {number}" for x in ("output", "sum"))
            wrong = apply("abs", fires - at(goal.value, row)) * at(examples.usable, row)
            misses.append(wrong * apply("abs", summed - threshold))
        return keep(total(misses), f"{whose} loss")

    parents, childs = loss(parent, "parent's"), loss(child, "child's")
    survives = keep(childs <= parents, "child survives")
    for name, part in parent.items():
        lines = zip(part.flat, child[name].flat, model.weights[name].flat, strict=True)
        for cell, mutated, start in lines:
            cell.args = (where(first, start, previous(where(survives, mutated, cell))),)
    start = finish(model, panel, sheet, done, [(childs, "faint"), (parents, "line")], parent)
    return Learning([panel, sheet, examples.sheet], start, [USE.format(cases=cases)])


def _scrambled(number: Expr) -> Expr:
    product = number * _MULTIPLIER
    product.name = "product for a random number"
    return product - _MODULUS * apply("floor", product / _MODULUS)
