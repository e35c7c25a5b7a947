"""Design problems with known true functions, and tables of past designs drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

Frame = pd.DataFrame


@dataclass
class Problem:
    """`box` has each free choice's (low, high), (low, high, step) or labels.

    `complete` adds the choices that follow from those, and `keeps` checks the unstated rules.
    `results` gives each result, of which `goals` are minimized and `limits` has upper limits.
    """

    name: str
    box: dict[str, tuple]
    results: Callable[[Frame], dict]
    goals: list[str]
    limits: dict[str, float] = field(default_factory=dict)
    optimum: float | None = None
    complete: Callable[[Frame], Frame] = lambda d: d
    keeps: Callable[[Frame], np.ndarray] = lambda d: np.ones(len(d), bool)
    noise: float = 0.0
    """Of each measurement, as a share of its value."""
    only_feasible: bool = False

    @property
    def bounds(self) -> dict[str, tuple]:
        """Feasible rows alone may not reach the optimum, so the methods are told the box."""
        return {name: span[:2] for name, span in self.box.items() if self.only_feasible}

    def designs(self, units: np.ndarray) -> Frame:
        """From points in the unit cube."""
        columns = {}
        for (name, span), unit in zip(self.box.items(), units.clip(0, 1 - 1e-12).T, strict=True):
            if isinstance(span[0], str):
                columns[name] = np.array(span)[(unit * len(span)).astype(int)]
            elif len(span) == 3:
                count = round((span[1] - span[0]) / span[2]) + 1
                columns[name] = span[0] + span[2] * np.floor(unit * count)
            else:
                columns[name] = (span[0] + unit * (span[1] - span[0])).round(4)
        return self.complete(Frame(columns))

    def truth(self, designs: Frame) -> Frame:
        with np.errstate(all="ignore"):
            return Frame(self.results(designs), index=designs.index)

    def meets(self, results: Frame) -> np.ndarray:
        met = [results[name] <= limit for name, limit in self.limits.items()]
        return np.all([np.ones(len(results), bool), *met], 0)

    def valid(self, designs: Frame) -> np.ndarray:
        checks = [self.keeps(designs), self.meets(self.truth(designs))]
        for name, span in self.box.items():
            if not isinstance(span[0], str):
                checks.append(designs[name].between(span[0] - 1e-9, span[1] + 1e-9))
            if not isinstance(span[0], str) and len(span) == 3:
                steps = (designs[name] - span[0]) / span[2]
                checks.append((steps - steps.round()).abs() < 1e-6)
        return np.all(checks, 0)

    def table(self, rows: int, seed: int) -> Frame:
        """`rows` designs with their results, less the best fifth of those that are valid."""
        random = np.random.default_rng(seed)
        designs = self.designs(random.random((400_000, len(self.box))))
        usable = self.valid(designs) if self.only_feasible else self.keeps(designs)
        designs = designs[usable][:rows].reset_index(drop=True)
        truth, valid = self.truth(designs), self.valid(designs)
        goals = truth[self.goals][valid].to_numpy()
        beaten_by = (goals[:, None] > goals).all(2).sum(1)
        best = np.flatnonzero(valid)[np.argsort(beaten_by, kind="stable")[: valid.sum() // 5]]
        measured = truth * (1 + self.noise * random.standard_normal(truth.shape))
        measured = measured.map(lambda value: float(f"{value:.6g}"))
        return designs.join(measured).drop(best).reset_index(drop=True)


def optimum(problem: Problem) -> float:
    """The published one, or differential evolution's on the true functions."""
    if problem.optimum is not None:
        return problem.optimum

    def cost(units: np.ndarray) -> np.ndarray:
        designs = problem.designs(units.T)
        return np.where(problem.valid(designs), problem.truth(designs)[problem.goals[0]], 1e9)

    bounds = [(0, 1)] * len(problem.box)
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-6}
    found = differential_evolution(cost, bounds, (), "rand1bin", 250, 60, seed=0, **options)
    problem.optimum = float(found.fun)
    return problem.optimum


def vessel(d):
    r, length = d.radius, d.length
    cost = 0.6224 * d.shell * r * length + 1.7781 * d.cap * r**2
    cost += 3.1661 * d.shell**2 * length + 19.84 * d.shell**2 * r
    volume = np.pi * r**2 * length + 4 / 3 * np.pi * r**3
    thin = {"thin_shell": 0.0193 * r - d.shell, "thin_cap": 0.00954 * r - d.cap}
    return {"cost": cost, "shortfall": 1296000 - volume} | thin


def welded_beam(d):
    h, length, t, b = d.weld, d.length, d.height, d.width
    reach = np.hypot(length / 2, (h + t) / 2)
    inertia = 2 * 2**0.5 * h * length * (length**2 / 12 + (h + t) ** 2 / 4)
    direct, twist = 6000 / (2**0.5 * h * length), 6000 * (14 + length / 2) * reach / inertia
    buckling = 4.013 * 30e6 * t * b**3 / 6 / 196 * (1 - t / 28 * (30 / 48) ** 0.5)
    return {
        "cost": 1.10471 * h**2 * length + 0.04811 * t * b * (14 + length),
        "shear": np.sqrt(direct**2 + direct * twist * length / reach + twist**2),
        "stress": 504000 / (b * t**2),
        "deflection": 2.1952 / (t**3 * b),
        "overload": 6000 - buckling,
        "overhang": h - b,
    }


PARTS = ["resin", "filler", "fibre", "hardener", "solvent"]


def mixture(d):
    x = d[PARTS].to_numpy() / 100
    peak = np.exp(-6 * ((x - [0.42, 0.08, 0.3, 0.15, 0.05]) ** 2).sum(1))
    weakness = 100 - 60 * peak - 25 * x[:, 0] * x[:, 2] - 8 * np.tanh(6 * x[:, 3]) + 9 * x[:, 4]
    return {"weakness": weakness, "price": x @ [4.0, 0.5, 9.0, 6.0, 1.0]}


def to_hundred(d):
    shares = -np.log1p(-d[PARTS].clip(1e-3, 99.9) / 100)
    return (100 * shares.div(shares.sum(axis=1), axis=0)).round(2)


def panel(d):
    stiffness = d.material.map({"steel": 200, "aluminium": 69, "titanium": 114, "carbon": 150})
    price = d.material.map({"steel": 8, "aluminium": 6, "titanium": 20, "carbon": 16})
    joint = d.joint.map({"bolted": 0.8, "welded": 1.0, "glued": 0.9})
    cost = price * d.thickness * (1 + 0.03 * d.ribs * d.depth / d.thickness) + 25 * joint**3
    sag = 9000 / (stiffness * joint * (d.thickness**3 + 0.02 * d.ribs * d.depth**2))
    return {"cost": cost + 1.5 * d.ribs, "sag": sag}


def truss(d):
    left, right = np.hypot(4, d.height), np.hypot(1, d.height)
    stress = np.maximum(20 * left / (d.height * d.left), 80 * right / (d.height * d.right))
    return {"volume": d.left * left + d.right * right, "stress": stress}


def reactor(d):
    first, second = (
        rate * np.exp(energy * (1 / 350 - 1 / d.temperature))
        for rate, energy in ((0.05 * d.catalyst**0.7, 4000), (0.008, 7000))
    )
    made = first / (first - second) * (np.exp(-second * d.minutes) - np.exp(-first * d.minutes))
    energy = (d.temperature - 290) * d.minutes / 100 + 0.02 * d.stirring
    return {"waste": 100 - 100 * made * d.stirring / (d.stirring + 20), "energy": energy}


def spring(d):
    wire, coil, turns = d.wire, d.coil, d.turns
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4))
    return {
        "weight": (turns + 2) * coil * wire**2,
        "stiffness": 1 - coil**3 * turns / (71785 * wire**4),
        "shear": shear + 1 / (5108 * wire**2) - 1,
        "surge": 1 - 140.45 * wire / (coil**2 * turns),
    }


def fin(d):
    reach = d.height * np.sqrt(0.004 / d.thickness)
    cooling = d.fins * d.area * np.tanh(reach) / reach * (1 - d.fins * d.thickness / 90)
    return {"temperature": 25 + 4e5 / cooling, "mass": 0.0027 * d.fins * d.area * d.thickness}


def hartmann(d):
    steep = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8]]
    steep += [[17, 8, 0.05, 10, 0.1, 14]]
    centres = [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991]]
    centres += [[2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]
    gaps = d[list("abcdef")].to_numpy()[:, None] - np.array(centres) / 1e4
    return {"depth": -np.exp(-(np.array(steep) * gaps**2).sum(2)) @ [1, 1.2, 3, 3.2]}


def girder(d):
    web = d.height - 2 * d.flange
    inertia = d.web * web**3 + 2 * d.width * d.flange * (4 * d.flange**2 + 3 * d.height * web)
    across = web * d.web**3 + 2 * d.flange * d.width**3
    return {
        "sag": 60000 / inertia,
        "area": 2 * d.width * d.flange + d.web * web,
        "stress": 180000 * d.height / inertia + 15000 * d.width / across,
    }


def bake(d):
    best = d.flour.map({"wheat": 205, "rye": 190, "spelt": 215})
    crust = d.oven.map({"fan": 12, "deck": 0, "steam": -6}) + d.heat - best
    rise = d.flour.map({"wheat": 1.0, "rye": 0.8, "spelt": 0.93}) * np.sin(d.proof / 55)
    liking = 60 * rise * np.exp(-((crust / 35) ** 2)) + 8 * np.log1p(d.folds) - d.folds**2 / 3
    return {"dislike": 90 - liking + 0.05 * (d.water - 62 - d.proof / 15) ** 2}


def dye(d):
    red, blue, gold, white = (d[name] / 100 for name in ("red", "blue", "gold", "white"))
    hue = np.arctan2(blue + 0.2 * white + 0.05, red + 0.5 * gold + 0.05)
    return {
        "error": 5 + 40 * (hue - 0.9) ** 2 + 30 * (np.sqrt(white) - 0.55) ** 2 + 9 * gold * blue,
        "fading": 10 * red**1.5 + 14 * blue + 3 * np.exp(-4 * gold),
    }


_VESSEL = {"shell": (0.0625, 2, 0.0625), "cap": (0.0625, 2, 0.0625)}
_VESSEL |= {"radius": (10, 70), "length": (10, 200)}
_VESSEL_LIMITS = {"shortfall": 0, "thin_shell": 0, "thin_cap": 0}
_BEAM = {"weld": (0.125, 2), "length": (0.1, 10), "height": (0.1, 10), "width": (0.1, 2)}
_BEAM_LIMITS = {"shear": 13600, "stress": 30000, "deflection": 0.25, "overload": 0, "overhang": 0}
_PANEL = {
    "material": ("steel", "aluminium", "titanium", "carbon"),
    "joint": ("bolted", "welded", "glued"),
}
_PANEL |= {"thickness": (1, 6), "ribs": (0, 8, 1), "depth": (5, 40)}
_REACTOR = {"temperature": (310, 400), "minutes": (5, 90), "catalyst": (0.2, 3)}
_REACTOR |= {"stirring": (50, 600, 10)}

DEVELOPMENT = [
    Problem("pressure vessel", _VESSEL, vessel, ["cost"], _VESSEL_LIMITS, 6059.714),
    Problem("welded beam", _BEAM, welded_beam, ["cost"], _BEAM_LIMITS, 1.724852),
    Problem(
        "mixture, unstated sum",
        dict.fromkeys(PARTS, (0, 100)),
        mixture,
        ["weakness"],
        {"price": 4.8},
        complete=to_hundred,
        keeps=lambda d: (d[PARTS].sum(axis=1) - 100).abs().to_numpy() < 0.03,
    ),
    Problem(
        "panel, categories",
        _PANEL,
        panel,
        ["cost"],
        {"sag": 0.8},
        keeps=lambda d: ~((d.material == "carbon") & (d.joint == "welded")).to_numpy(),
    ),
    Problem(
        "truss, two goals",
        {"left": (0.5, 10), "right": (0.5, 10), "height": (1, 3)},
        truss,
        ["volume", "stress"],
    ),
    Problem("reactor, 3% noise", _REACTOR, reactor, ["waste"], {"energy": 20}, noise=0.03),
    Problem(
        "welded beam, feasible rows",
        _BEAM,
        welded_beam,
        ["cost"],
        _BEAM_LIMITS,
        1.724852,
        only_feasible=True,
    ),
    Problem("vessel, 2% noise", _VESSEL, vessel, ["cost"], _VESSEL_LIMITS, 6059.714, noise=0.02),
    Problem("Hartmann's six", dict.fromkeys("abcdef", (0, 1)), hartmann, ["depth"], {}, -3.32237),
]

UNSEEN = [
    Problem(
        "spring, feasible rows",
        {"wire": (0.05, 0.1), "coil": (0.25, 1.3), "turns": (2, 15)},
        spring,
        ["weight"],
        {"stiffness": 0, "shear": 0, "surge": 0},
        0.012665,
        only_feasible=True,
    ),
    Problem(
        "heat sink, unstated product",
        {"height": (10, 60), "length": (30, 120), "thickness": (0.5, 3), "fins": (4, 24, 1)},
        fin,
        ["temperature"],
        {"mass": 150},
        complete=lambda d: d.assign(area=(d.height * d.length).round(1)),
        keeps=lambda d: (d.area - d.height * d.length).abs().to_numpy() < 0.06,
    ),
    Problem(
        "girder",
        {"height": (10, 80), "width": (10, 50), "web": (0.9, 5), "flange": (0.9, 5)},
        girder,
        ["sag"],
        {"area": 300, "stress": 16},
    ),
    Problem(
        "bread, categories, 2% noise",
        {"flour": ("wheat", "rye", "spelt"), "oven": ("fan", "deck", "steam")}
        | {"heat": (160, 250, 5), "proof": (20, 150), "folds": (0, 6, 1), "water": (55, 80)},
        bake,
        ["dislike"],
        noise=0.02,
    ),
    Problem(
        "dye, sum and two goals",
        {"red": (0, 60), "blue": (0, 60), "gold": (0, 40)},
        dye,
        ["error", "fading"],
        complete=lambda d: d.assign(white=(100 - d.red - d.blue - d.gold).round(4)),
        keeps=lambda d: ((d.red + d.blue + d.gold + d.white - 100).abs() < 1e-3) & (d.white >= 0),
    ),
]
