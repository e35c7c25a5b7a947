"""A workbook that trains itself: the gradient Program as cells, one update a row."""

import torch

from rspn.cells.expressions import (
    Expr,
    apply,
    at,
    carried,
    copied,
    keep,
    literal,
    over,
    previous,
    total,
    where,
)
from rspn.cells.fields import named
from rspn.cells.learning import Examples, Learning, finish, learned_names, setting
from rspn.cells.model import Model, Signals, columns
from rspn.cells.sheets import Rows, Sheet
from rspn.errors import InputError
from rspn.network import Network, network_from_spec, network_to_spec
from rspn.runs.seeding import seeded

USE = (
    "Paste examples into the yellow cells of Examples. Each row of Updates takes the next one, "
    "round and round, and moves every weight against the gradient of its loss. Train has the "
    "learning rate, the loss chart and the starting weights. To train for longer, fill a whole row "
    "of Updates down. Weights shows its last row, and Predict answers with those."
)
THROUGH_TIME = (
    "The state is carried from one example to the next, but the gradient goes back one step only."
)
_LEAST = 1e-300


def draw_weights(net: Network, seed: int) -> None:
    """Give what `net` learns the values that a new network would have."""
    spec = network_to_spec(net)
    with seeded(seed), torch.no_grad():
        fresh = dict(network_from_spec(spec).named_parameters())
        for name, weight in net.named_parameters():
            if weight.requires_grad:
                weight.copy_(fresh[name])


def descent(model: Model, examples: Examples, updates: int, rate: float) -> Learning:
    """Plain stochastic gradient descent, one example at a time."""
    panel, sheet = Sheet("Train"), Rows("Updates", updates + 1)
    panel.line("A network that trains itself", style="title")
    rate_cell = setting(panel, "Learning rate", rate, gap=1)
    count = copied(over("MAX", examples.last))
    panel.put(panel.line("Examples", style="subtitle"), 1, count)
    done = sheet.show(keep(sheet.position - 1, "updates done"), "plain")
    first = named(done.equals(0), "is the first row")
    row = carried(
        "example", lambda n: where(first, 1, where(previous(n) < count, previous(n) + 1, 1))
    )
    usable = named(at(examples.usable, row), "example is usable")
    by_row = {name: columns(name, model.weights[name].shape) for name in learned_names(model)}
    state = model.state_columns()
    error, slopes, next_state = _backpropagated(model, examples, row, state, by_row)
    restart = where(row.equals(1), 1, 1 - previous(usable))
    model.feed_back(state, next_state, named(restart, "sequence starts"))
    stride = keep(rate_cell * usable, "learning rate here")
    for name, cells in by_row.items():
        for cell, start, slope in zip(
            cells.flat, model.weights[name].flat, slopes[name], strict=True
        ):
            cell.args = (where(first, start, previous(cell - stride * slope)),)
    loss = keep(where(usable, error, 0), "loss")

    def averaged(mean: Expr) -> Expr:
        share = usable / apply("max", 1, apply("min", count, done + 1))
        return where(first, loss, previous(mean) + (loss - previous(mean)) * share)

    sheet.show(row, "plain")
    curves = [(loss, "faint"), (carried("running mean loss", averaged), "line")]
    start = finish(model, panel, sheet, done, curves, by_row)
    usage = [USE, THROUGH_TIME] if state else [USE]
    return Learning([panel, sheet, examples.sheet], start, usage)


def _backpropagated(
    model: Model, examples: Examples, row: Expr, state: Signals, learned: Signals
) -> tuple[Expr, dict[str, list[Expr]], Signals]:
    """The loss on the example in `row`, its gradient by each learned weight, and the next state."""
    names = [name for name, home in model.home_of.items() if home in learned]
    program = model.traced(model.circuit, names)
    gradient = program.gradient
    if gradient is None or not gradient.weights:
        raise InputError("No gradient reaches any weight of this network, so it cannot train.")
    arriving = [*gradient.output_seeds.values(), *gradient.state_seeds.values()]
    seeds = {value: [literal(0)] * value.size for value in arriving}
    # A seed depends on the outputs, so it gets its rule once the step has been expressed.
    aimed = [Expr("carried", name=f"gradient for {goal.value.name}") for goal in examples.targets]
    for goal, seed in zip(examples.targets, aimed, strict=True):
        seeds[gradient.output_seeds[goal.output]][goal.place] = seed
    inputs, weights = examples.inputs_at(row), model.weights | learned
    step = model.express(program, inputs, state, weights, seeds, (*gradient.weights.values(),))
    terms = []
    for goal, seed in zip(examples.targets, aimed, strict=True):
        output, wanted = step.outputs[goal.output].flat[goal.place], at(goal.value, row)
        term, slope = _loss_and_slope(output, wanted, goal.is_chance, goal.share)
        seed.args = (slope,)
        terms.append(term)
    slopes = {}
    for name, cells in learned.items():
        tied = [view for n, view in gradient.weights.items() if model.home_of[n] == name]
        slopes[name] = [total(step.by_id[v.flat[k]] for v in tied) for k in range(cells.size)]
    return total(terms), slopes, step.next_state


def _loss_and_slope(output: Expr, wanted: Expr, is_chance: bool, share: float) -> tuple[Expr, Expr]:
    """One output's part of the loss, cross-entropy or mean squared error, and its derivative."""
    if is_chance:
        chance = named(apply("max", output, _LEAST), f"{output.name} above 0")
        return 0 - wanted * apply("log", chance), 0 - wanted / chance
    error = named(output - wanted, f"error in {wanted.name}")
    return error * error * share, 2 * share * error
