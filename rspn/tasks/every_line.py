"""Playing a network at noughts and crosses in every possible way.

This has its own rules, on boards written as text, so that it cannot share a fault with training.
"""

from collections import Counter
from collections.abc import Sequence

import torch

from rspn.errors import InputError
from rspn.network import Network

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


@torch.no_grad()
def best_moves(net: Network, boards: Sequence[str]) -> list[int]:
    """Ask a network for its moves at noughts and crosses.

    Args:
        net: One that was trained on `NoughtsAndCrosses`.
        boards: Boards row by row, such as `x...o....`.

    Returns:
        For each, the free cell from 0 to 8 that it rates highest.
    """
    for board in boards:
        lead = board.count("x") - board.count("o")
        if len(board) != 9 or set(board) - set("xo.") or lead not in (0, 1) or "." not in board:
            raise InputError(
                f"{board!r} is not a board with a move left. "
                "Write nine of x, o and '.', row by row; x goes first."
            )
    bits = [[[cell == mark for mark in _marks(board) for cell in board]] for board in boards]
    ratings = net(torch.tensor(bits))[0][net.wiring.outputs[0]][:, 0].tolist()
    return [
        max(_free(b), key=rating.__getitem__) for b, rating in zip(boards, ratings, strict=True)
    ]


def play_every_line(net: Network) -> dict[str, float]:
    """How many games the network wins, draws and loses, as x and as o, over every reply."""
    if net.circuit.state_names:
        raise InputError(
            "A player of noughts and crosses sees the whole board, and keeps no state."
        )
    results: Counter[str] = Counter()
    for own in "xo":
        boards = ["." * 9]
        while boards:
            mark = _marks(boards[0])[0]
            options = [[m] for m in best_moves(net, boards)] if mark == own else map(_free, boards)
            played = [
                board[:cell] + mark + board[cell + 1 :]
                for board, cells in zip(boards, options, strict=True)
                for cell in cells
            ]
            boards = []
            for board in played:
                if any(all(board[cell] == mark for cell in line) for line in LINES):
                    results["won" if mark == own else "lost"] += 1
                elif "." in board:
                    boards.append(board)
                else:
                    results["drawn"] += 1
    return {f"lines_{result}": results[result] for result in ("won", "drawn", "lost")}


def _marks(board: str) -> str:
    """The player to move, then the other."""
    return "xo" if board.count("x") == board.count("o") else "ox"


def _free(board: str) -> list[int]:
    return [cell for cell, mark in enumerate(board) if mark == "."]
