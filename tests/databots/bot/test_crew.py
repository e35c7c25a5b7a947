import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rspn
from databots.bot import Crew, Region, Site, Walk, draw_replay, nervous_system
from databots.bot.crew import FRUITLESS_LOOKS, LOOKS
from databots.colony.layouts import random_layout
from rspn.tables.cell_names import Area


def regions(*texts):
    return [Region(0, Area.parse(text)) for text in texts]


def clean(table):
    return []


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(1, 3), st.booleans())
def test_every_table_is_examined_once_and_gets_the_chores_that_are_due(seed, bots, archive):
    (site, faults), examined = random_layout(np.random.default_rng(seed)), []
    crew = Crew(bots=bots, most=6, seed=seed)
    walk = crew.explore(site, lambda table: examined.append(table) or faults[table], archive)
    assert examined == [visit.table for visit in walk.visits]
    assert sorted(examined) == list(range(len(site.tables)))
    for table, cells in enumerate(faults):
        chores = [action for action in walk.actions[table] if action != "clone"]
        assert chores == ["learn", *["mark"] * bool(cells), *["archive"] * archive]


def test_the_window_passes_over_the_odd_cells():
    site, odd = Site(["a"], regions("A1:T3000")), [(2500, 17), (900, 1)]
    windows = [look.window for look in Crew().explore(site, lambda table: odd).path]
    assert len(windows) < 30
    assert all(any(map(Region.of_cell(0, cell).overlaps, windows)) for cell in odd)


def test_a_bot_that_cannot_move_still_examines_every_table():
    net = nervous_system()
    torch.nn.init.zeros_(net["fovea"].net["move"].body.linear.weight)
    walk = Crew(net).explore(Site(["a"], regions("A500:C510", "A900:C910")), clean)
    assert walk.looks == FRUITLESS_LOOKS
    assert [visit.table for visit in walk.visits] == [0, 1]


def test_a_walk_is_bounded_among_many_tables():
    tables = [Region(0, Area(90 * n, 0, 90 * n + 9, 4)) for n in range(400)]
    walk = Crew().explore(Site(["a"], tables), clean)
    assert (walk.looks, len(walk.actions)) == (LOOKS, 400)


def test_the_route_goes_round_another_bots_table():
    site = Site(["a"], regions("A1:C20", "K1:M20", "F1:G100"))
    [route] = [v.route for v in Crew(bots=2).explore(site, clean).visits if v.table == 1]
    assert route[0] == (0, 0) and route[-1] == (0, 10)
    for (top, left), (bottom, right) in map(sorted, itertools.pairwise(route)):
        assert top == bottom or left == right
        assert not Region(0, Area(top, left, bottom + 1, right + 1)).overlaps(site.tables[2])


def test_bots_clone_as_the_data_grow_and_share_the_tables():
    crew = Crew(most=4)
    crew.explore(Site(["a"], regions("A1:J100", "M1:V100")), clean)
    assert len(crew.loads) == 1
    large = Site(["a"], [Region(0, Area(0, 12 * n, 3000, 12 * n + 10)) for n in range(8)])
    walk = crew.explore(large, clean)
    assert len(crew.loads) == 4
    assert {visit.bot for visit in walk.visits} == {0, 1, 2, 3}


def test_a_walk_repeats_and_leaves_the_random_state_alone():
    site, faults = random_layout(np.random.default_rng(3))
    before = torch.get_rng_state()
    assert Crew().explore(site, faults.__getitem__) == Crew().explore(site, faults.__getitem__)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
def test_a_walk_loads_no_kernel_plotting_or_config_library():
    script = """
import sys
from databots.bot import Crew, Region, Site
from rspn.tables.cell_names import Area
tables = [Region(0, Area.parse(text)) for text in ("A1:C20", "F1:G30", "K1:M200")]
Crew().explore(Site(["a"], tables), lambda table: [])
assert not {"llvmlite", "matplotlib", "hydra"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_another_kind_of_run_is_refused(tmp_path):
    graph = rspn.Graph(x=1)
    graph.add("y", rspn.nodes.Dense(1), "x")
    with pytest.raises(rspn.InputError, match="is not a nervous system"):
        Crew(rspn.save(graph.build(), tmp_path / "run").path)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_replay_names_sheets_and_actions_as_plain_text(tmp_path):
    site = Site(["$x^$売"], regions("B3:F40"), regions("XFD1048576:XFD1048576"))
    walk = Crew().explore(site, lambda table: [(9, 2)])
    empty = Crew().explore(Site([], []), clean)
    draw_replay(empty, tmp_path / "empty.svg")
    draw_replay(Walk.joined({"a": walk, "b": empty, "c": walk}), tmp_path / "path.svg")
    text = (tmp_path / "path.svg").read_text("utf-8")
    assert all(words in text for words in ("[c]$x^$", "2.  B3:F40:  learn, mark", "2 odd cells"))
