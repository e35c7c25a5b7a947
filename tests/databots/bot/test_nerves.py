import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from databots.bot import WINDOW, Crew, Ground, Region, Site, beacons, nervous_system, shipped
from databots.bot.ground import window_at
from rspn.tables.cell_names import Area


def region(text, sheet=0):
    return Region(sheet, Area.parse(text))


def pull(net, tables, loose=(), place=(1, 100, 50)):
    ground = Ground(np.array([beacons(tables, loose)]))
    ground.look(np.array([place], float))
    pulls, _ = net["quadrants"].step(torch.tensor(ground.sight()).float(), None)
    return [*pulls["sheets"][0].tolist(), *pulls["cells"][0].tolist()]


@pytest.mark.parametrize(
    ("table", "signs"),
    [
        (region("OA1:OH50", 1), [0, -1, 0]),
        (region("OA9001:OH9050", 1), [0, 1, 0]),
        (region("A1590:H1640", 1), [0, 0, -1]),
        (region("ZA1590:ZH1640", 1), [0, 0, 1]),
        (region("A1:H50", 0), [-1, 0, 0]),
        (region("A1:H50", 5), [1, 0, 0]),
    ],
)
def test_the_pull_points_at_the_data(table, signs):
    assert np.sign(pull(shipped("nerves"), [table])).tolist() == signs


def test_the_founder_takes_the_vector_sum_by_squared_size():
    # 40 windows up and 20 to the right: in the bands that start at 32 and at 16.
    tables = [Region(1, Area(959, 400, 961, 401)), Region(1, Area(1600, 560, 1601, 563))]
    assert pull(nervous_system(), tables) == pytest.approx([0, -32 * 5 / 15, 16 * 10 / 15])


def test_a_cluster_outweighs_nearer_strays_and_what_was_seen_stops_pulling():
    net, table = shipped("nerves"), region("OA9001:OH9050", 1)
    strays = [Region.of_cell(1, (1500 - row, 400)) for row in range(100)]
    assert pull(net, [table], strays)[1] > 0
    assert pull(net, [table], strays, place=(1, 563, 49))[1] < 0


def test_a_much_larger_table_on_another_sheet_comes_first():
    site = Site(["a", "b"], [region("A101:C110"), region("A101:T5000", 1)])
    assert [visit.table for visit in Crew().explore(site, lambda table: []).visits] == [1, 0]


@settings(max_examples=50)
@given(st.floats(0, 4, width=16), st.floats(0, 4, width=16))
def test_a_look_meets_the_cells_of_its_window_and_no_others(row, column):
    cells = [Region.of_cell(0, (r, c)) for r in range(0, 80, 3) for c in range(0, 40, 3)]
    place = np.array([0, row, column])
    met = Ground(np.array([beacons(cells, ())])).look(place[None])[0]
    assert met.tolist() == [cell.overlaps(window_at(place)) for cell in cells]


@torch.no_grad()
def test_noise_keeps_the_fovea_wandering_and_interest_makes_it_dwell():
    def travel(interest):
        steady = {"sheets": [0], "cells": [0, 0], "interest": [interest], "limits": [0, 99, 99]}
        inputs = {name: torch.tensor(x).float().expand(32, 10, -1) for name, x in steady.items()}
        seeds = torch.arange(32.0)[:, None, None].expand(32, 10, 1)
        signals, _ = shipped("nerves")["fovea"].net(**inputs, seed=seeds)
        return signals["place"].diff(dim=1).abs().mean()

    assert travel(0) > 5 * travel(1) > 0


def test_the_fovea_beats_a_sweep_fivefold_among_strays():
    random, crew, looks, sweeps = np.random.default_rng(7), Crew(), 0, 0
    for _ in range(10):
        top, left = random.integers((2000, 100)).tolist()
        table = Region(0, Area(top, left, top + 30, left + 5))
        strays = [Region.of_cell(0, c) for c in random.integers((2000, 100), size=(50, 2)).tolist()]
        walk = crew.explore(Site(["sheet"], [table], strays), lambda table: [])
        assert walk.path[-1].window.overlaps(table)
        looks += walk.looks
        sweeps += top // WINDOW[0] * (100 // WINDOW[1]) + left // WINDOW[1] + 1
    assert looks < sweeps / 5
