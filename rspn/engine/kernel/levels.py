"""Finding the nested loops that visit some lists of addresses."""

from typing import NamedTuple

import numpy as np

from rspn.engine.program import View


class Level(NamedTuple):
    """One loop of a nest, and each leaf's stride along it."""

    length: int
    strides: View


def find_levels(addresses: View) -> tuple[list[Level], View]:
    """Factor [leaves, points] addresses into loops, innermost first, and what is left over."""
    levels = []
    while addresses.shape[1] > 1:
        strides = np.diff(addresses)
        breaks = np.flatnonzero((strides != strides[:, :1]).any(0)) + 1
        length = int(np.gcd.reduce(breaks, initial=addresses.shape[1]))
        if length == 1:
            break
        levels.append(Level(length, strides[:, 0]))
        addresses = addresses[:, ::length]
    return levels, addresses


def parted(levels: list[Level], fold: str) -> tuple[list[Level], list[Level]]:
    """The loops that fold into one place of the target, and the others."""
    folded = [level for level in levels if fold and not level.strides[0]]
    return folded, [level for level in levels if not fold or level.strides[0]]


def advanced(place: str, index: str, stride: int) -> str:
    if not stride or index == "0":
        return place
    step = index if stride == 1 else f"{index} * {stride}"
    return step if place == "0" else f"{place} + {step}"
