import pytest
import torch

import rspn
from rspn.nodes import MoveTable
from rspn.nodes.noughts import is_lost, is_over, legal_boards
from rspn.tasks import NoughtsTally, TMaze, best_moves
from rspn.tasks.every_line import LINES, play_every_line
from rspn.tasks.noughts import AgainstChance
from rspn.tasks.t_maze import EAST, NORTH, SOUTH, WEST
from tests.training.growth.support import experiment


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rspn.training.trainer.draw", lambda net, file_format: bytes(24))


def table():
    graph = rspn.Graph(board=rspn.Bits(18))
    graph.add("action", MoveTable(), "board")
    return graph.build()


def views(cells):
    """The eight turns and reflections of nine cells."""
    for _ in range(4):
        cells = [cells[place] for place in (6, 3, 0, 7, 4, 1, 8, 5, 2)]
        yield cells
        yield [cells[place] for place in (2, 1, 0, 5, 4, 3, 8, 7, 6)]


def shape_of(board):
    cells = [own + 2 * other for own, other in zip(board[:9], board[9:], strict=True)]
    return min(map(tuple, views(cells)))


def has_line(cells):
    return any(all(cells[place] for place in line) for line in LINES)


def test_the_boards_are_the_known_ones():
    boards = legal_boards()
    assert (len(boards), len(MoveTable().weight)) == (5478, 765)
    assert len({shape_of(board) for board in boards[is_over(boards)].tolist()}) == 138
    assert is_lost(boards).tolist() == [has_line(board[9:]) for board in boards.tolist()]


def test_the_table_turns_its_moves_with_the_board():
    net, board = table(), [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]
    torch.nn.init.normal_(net["action"].weight)
    turned = [own + other for own, other in zip(views(board[:9]), views(board[9:]), strict=True)]
    ratings = net(torch.tensor([board, *turned])[:, None])[0]["action"][:, 0].tolist()
    assert ratings[1:] == list(views(ratings[0])) and len(set(ratings[0])) == 9


def test_the_tally_counts_the_winners_and_losers_moves(monkeypatch):
    played, sample = [], NoughtsTally.sample
    monkeypatch.setattr(NoughtsTally, "sample", lambda *a: played.append(sample(*a)) or played[-1])
    monkeypatch.setattr(NoughtsTally, "validation_episodes", 200)
    run = experiment("noughts_tally", "trainer.steps=2", "trainer.batch_size=100")
    tally = {}
    for batch in played[1:3]:  # the trainer looks at one batch first
        for moves, length in zip(batch.target.actions.tolist(), batch.lengths, strict=True):
            own, other, made = [0] * 9, [0] * 9, []
            for move in moves[:length]:
                made.append((shape_of(own + other), own + other))
                own, other = other, [cell or int(place == move) for place, cell in enumerate(own)]
            for back, (shape, board) in enumerate(reversed(made)):
                tally.setdefault(shape, [board, 0])[1] += has_line(other) * (-1) ** back
    boards, totals = zip(*tally.values(), strict=True)
    weights = run.net(torch.tensor(boards)[:, None])[0]["action"][:, 0]
    assert weights.sum(1).tolist() == list(totals) and any(totals)
    assert weights.abs().sum() == run.net["action"].weight.abs().sum()


def test_every_line_is_played():
    """A player that takes the first free cell, counted by plain recursion."""

    def results(own, other, is_net):
        if has_line(other) or sum(own + other) == 9:
            return [("lost" if is_net else "won") if has_line(other) else "drawn"]
        free = [place for place in range(9) if not own[place] + other[place]]
        return [
            result
            for move in (free[:1] if is_net else free)
            for result in results(other, [*own[:move], 1, *own[move + 1 :]], not is_net)
        ]

    expected = results([0] * 9, [0] * 9, True) + results([0] * 9, [0] * 9, False)
    assert play_every_line(table()) == {f"lines_{r}": expected.count(r) for r in set(expected)}
    with pytest.raises(rspn.InputError, match="not a board"):
        best_moves(table(), ["oo......."])


def test_the_random_opponent_scores_games_for_the_network():
    match = AgainstChance()
    torch.nn.init.normal_((net := table())["action"].weight)
    results = match.play(net, match.start(4000), explore=True).target.outcomes[:, 0]
    assert results.unique().tolist() == [-1, 0, 1]
    # Between random players, the first wins 58.5% of games and the second 28.8%.
    assert float(results[::2].mean() - results[1::2].mean()) == pytest.approx(2 * 0.297, abs=0.1)


@pytest.mark.slow
def test_self_play_learns_to_win_and_to_block():
    run = experiment("noughts_and_crosses", "trainer.steps=200")
    assert run.metrics["test/lines_lost"] < play_every_line(table())["lines_lost"] / 5
    assert best_moves(rspn.load(run.path).net, ["xx.oo....", "xx..o...."]) == [2, 2]


@pytest.mark.parametrize("arm", [NORTH, SOUTH])
def test_the_maze_shows_its_sign_once_and_pays_at_the_end(arm):
    maze, seen, paid = TMaze(2), [], []
    world = maze.start(2)
    for action in (WEST, NORTH, EAST, EAST, EAST, arm):
        seen.append(maze.observe(world)["x"].tolist())
        world, rewards, ended = maze.act(world, torch.tensor([action] * 2))
        paid.append((rewards.tolist(), ended.tolist()))
    assert [first == second for first, second in seen] == [False] + [True] * 5
    assert paid == [([0, 0], [False] * 2)] * 5 + [([arm == NORTH, arm == SOUTH], [True] * 2)]


def test_the_maze_is_learned():
    assert experiment("t_maze", "task.length=2", "engine=eager").metrics["test/accuracy"] == 1


def test_rewards_pick_the_right_appliances():
    run = experiment("tidy_text", "trainer.steps=100", "trainer.batch_size=32")
    cases = {
        "sings": "sing",
        "#sings": "sing",
        "@Sings": "Sings",
        "1815-06-18": "1815",
        "a.odt": "odt",
    }
    texts = list(cases)
    answers = rspn.load(run.path).net(text=[[text] for text in texts])[0]["answer.value"]
    assert answers[:, 0].tolist() == [cases[text] for text in texts]
    assert run.metrics["test/accuracy"] == 1
