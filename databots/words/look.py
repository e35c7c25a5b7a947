"""The look of a column of codes, which a small recurrent net learns one character at a time."""

import copy
import functools
import itertools
import re
import sys
import threading
from collections import Counter, defaultdict

import numpy as np
import torch
from torch import Tensor

import rspn
from databots.words.coding import Indices
from rspn.nodes import GRU, Dense
from rspn.runs import seeded
from rspn.training import Optimiser

SYMBOLS = 24
"""The end, the prefix, four classes of character, and the column's commonest marks."""
COUNTS = 16
"""The net is told its position, and the length of the run that it is in, up to this and round
again. It is slow to learn counting."""
_END, _PREFIX, _CLASSES = "\n", "P", "9Aa?"
_UNITS, _STEPS, _BATCH, _RATE, _MOST_CASES = 16, 300, 32, 0.05, 2000
_RARE = 0.02
"""A shape, or a character after those before it, with less probability than this does not fit."""
_FEWEST, _LONGEST, _MOST_MISFITS = 20, 48, 0.12
_TRAINING = threading.Lock()


def look_graph() -> rspn.Graph:
    """Gives the probabilities of the `next` symbol. All columns share one shape, and one kernel."""
    graph = rspn.Graph(symbol=SYMBOLS, counts=2 * COUNTS)
    graph.add(
        "next", Dense(SYMBOLS, "softmax"), graph.add("memory", GRU(_UNITS), "symbol", "counts")
    )
    return graph


def misfits(labels: list[str], counts: Indices, seed: int = 0) -> list[int]:
    """The indices of the codes, phone numbers or addresses that do not look like the rest.

    Only a label of a rare shape is in question, so most columns need no training.
    """
    if len(labels) < _FEWEST or not _are_codes(labels[:: 1 + len(labels) // 500]):
        return []
    shapes = shapes_of(labels)
    tally = Counter(shapes)
    rare = {shape for shape, count in tally.items() if count <= max(1, _RARE * len(labels))}
    rare -= {shapes[at] for at in np.flatnonzero(counts > max(2, _RARE * counts.sum()))}
    found = [index for index, shape in enumerate(shapes) if shape in rare]
    found = sorted(set(found) - _counted_on(labels, found)) if found else []
    odd = unlikely(shapes, sorted({shapes[index] for index in found}), seed) if found else set()
    found = [index for index in found if shapes[index] in odd]
    return found if len(found) <= _MOST_MISFITS * len(labels) else []


def shapes_of(labels: list[str]) -> list[str]:
    """Each label with 9 for a digit, A for a capital, and a for a word, which has no set length.

    The column's usual prefix, as in INV-2041, is one symbol, and so is each part of an address.
    """
    sample = labels[:: 1 + len(labels) // 2000]
    prefix, count = Counter(re.split(r"[\W\d]", x, maxsplit=1)[0] for x in sample).most_common(1)[0]
    prefix = prefix if 10 * count > 8 * len(sample) else ""
    marks = Counter(x for label in sample for x in set(label) if not x.isalnum())
    kept = [x for x, _ in marks.most_common(SYMBOLS - 2 - len(_CLASSES))]
    symbols = {ord(x): x if x in kept else _class_of(x) for x in set("".join(labels))}
    words = re.compile(r"[\w+-]+" if 2 * marks["@"] > len(sample) else "a+")
    return [
        _PREFIX * label.startswith(prefix)
        + words.sub("a", label.removeprefix(prefix)[:_LONGEST].translate(symbols))
        for label in labels
    ]


def unlikely(shapes: list[str], asked: list[str], seed: int) -> set[str]:
    """Learn `shapes`. Returns those of `asked` that have a character which the net rules out."""
    alphabet = {x: at for at, x in enumerate([_END, *sorted(set("".join(set(shapes))))])}
    tally = Counter(shapes[:: 1 + len(shapes) // _MOST_CASES])
    counts = torch.tensor(list(tally.values()))
    with _TRAINING, torch.inference_mode(False), torch.enable_grad(), seeded(seed):
        net = _trained(_encoded(list(tally), alphabet), counts / counts.sum())
        least = [  # with gradients on, so that this takes the same kernel
            _probabilities(net, *_encoded(asked[at : at + _MOST_CASES], alphabet)).detach().amin(1)
            for at in range(0, len(asked), _MOST_CASES)
        ]
    return {shape for shape, own in zip(asked, torch.cat(least), strict=True) if own < 0.75 * _RARE}


@functools.cache
def _learner() -> tuple[rspn.Network, Optimiser, dict[str, Tensor]]:
    """One net serves every column in turn, so that it is traced once."""
    with seeded(0):
        net = look_graph().build()
    net.expect_steps(sys.maxsize)  # one engine throughout, so that every scan answers alike
    return net, Optimiser(net, clip=1.0, weight_decay=0.0), copy.deepcopy(net.state_dict())


def _trained(cases: tuple[Tensor, ...], shares: Tensor) -> rspn.Network:
    """The loss is cross-entropy with a floor. What is rarer than the floor is not worth learning,
    so the faults among the labels do not teach the net to expect them."""
    net, optimiser, start = _learner()
    net.load_state_dict(start)
    optimiser.reset()
    batch, weights = cases, shares
    for step in range(_STEPS):
        if len(shares) > _BATCH:
            drawn = torch.multinomial(shares, _BATCH, replacement=True)
            batch, weights = tuple(x[drawn] for x in cases), torch.full((_BATCH,), 1 / _BATCH)
        optimiser.drop_gradients()
        (-(_probabilities(net, *batch) + _RARE / 4).log().mean(1) @ weights).backward()
        optimiser.update(_RATE * min(1, 2 - 2 * step / _STEPS))
    return net


def _probabilities(net: rspn.Network, symbol: Tensor, counts: Tensor, target: Tensor) -> Tensor:
    """Of each next symbol, [shapes, steps]. It is 1 past a shape's end."""
    return 1 - ((1 - net(symbol=symbol, counts=counts)[0]["next"]) * target).sum(-1)


def _encoded(shapes: list[str], alphabet: dict[str, int]) -> tuple[Tensor, Tensor, Tensor]:
    """Each symbol, its position and run, and the next one: one-hot [shapes, steps, ...]."""
    width = max(map(len, shapes)) + 1
    indices = torch.tensor([[alphabet[x] for x in _END + s.ljust(width, _END)] for s in shapes])
    steps, hot = torch.arange(width), torch.eye(SYMBOLS)[indices]
    starts = (steps * (indices[:, :-1] != indices[:, :-1].roll(1, 1))).cummax(1).values
    is_real = steps <= torch.tensor([[len(shape)] for shape in shapes])
    counts = torch.eye(COUNTS)[torch.stack([steps.expand_as(starts), steps - starts], -1) % COUNTS]
    return hot[:, :-1].contiguous(), counts.flatten(2), hot[:, 1:] * is_real[..., None]


def _class_of(character: str) -> str:
    tests = character.isdigit(), character.isupper(), character.isalpha(), True
    return _CLASSES[tests.index(True)]


def _are_codes(labels: list[str]) -> bool:
    """Names, streets and sentences have no one look."""
    codes = sum("@" in x or 4 * sum(map(str.isdigit, x)) >= len(x) for x in labels)
    return codes >= 0.75 * len(labels)


def _counted_on(labels: list[str], found: list[int]) -> set[int]:
    """The labels in which a number only carries on the count of others, as A9 does before A10."""
    series, odd, counted = defaultdict(list), set(found), set()
    for index, label in enumerate(labels):
        for match in itertools.islice(re.finditer(r"[0-9]{1,15}", label), 3):
            rest = label[: match.start()], label[match.end() :]
            series[rest].append((int(match[0]), match[0], index))
    for members in series.values():
        numbers, digits, indices = zip(*sorted(members), strict=True)
        if len(members) < 3 or odd.isdisjoint(indices) or any(x[0] == "0" != x for x in digits):
            continue
        gaps = np.diff(numbers)
        runs = np.cumsum([0, *(gaps > 15 * np.median(gaps))]).tolist()
        sound = {run for run, index in zip(runs, indices, strict=True) if index not in odd}
        counted |= {index for run, index in zip(runs, indices, strict=True) if run in sound}
    return counted
