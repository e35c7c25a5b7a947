"""Generated inputs, on which no default was chosen."""

from pathlib import Path

import numpy as np
import pandas as pd

Frame = pd.DataFrame
MONTHS, MONTHS_AHEAD, ROWS_A_FILE = 120, 12, 2000
BEAM_BOUNDS = {"width": (1, 5), "depth": (2, 9), "span": (20, 30)}
MOST_SAG, IDEAS = 40, 4


def deliveries(rows: int, seed: int = 0) -> Frame:
    """Eight numbers and two categories."""
    random = np.random.default_rng([rows, seed])
    km, kilos = random.gamma(3, 9, rows), random.lognormal(3, 0.7, rows)
    stops, van = random.poisson(6, rows) + 1, random.integers(4, size=rows)
    frame = Frame({"km": km, "kilos": kilos, "stops": stops, "litres": km * (0.08 + van / 50)})
    frame["van"] = np.array(["small", "medium", "large", "chilled"])[van]
    frame["depot"] = random.choice([f"depot {number}" for number in range(9)], rows)
    frame["hour"], frame["rain"] = random.integers(6, 20, rows), random.exponential(1, rows)
    frame["degrees"] = random.normal(12, 6, rows)
    rush = 1 + 0.5 * np.exp(-((frame.hour - 8) ** 2) / 3) + 0.05 * frame.rain
    frame["minutes"] = 1.3 * km * rush + stops * np.log(kilos + 2) + random.normal(0, 3, rows)
    return frame.round(2)


def demand(rows: int) -> Frame:
    """Hourly, with days, weekends and weather."""
    random, hour = np.random.default_rng(rows), np.arange(rows)
    weather = Frame(random.normal(size=rows)).ewm(alpha=0.05).mean()[0]
    value = 80 + 20 * np.sin(np.pi * hour / 12) - 9 * (hour // 24 % 7 > 4) + 30 * weather
    times = pd.date_range("1990-01-01", periods=rows, freq="h")
    return Frame({"time": times, "value": (value + random.normal(size=rows)).round(2)})


def sales(shops: int) -> Frame:
    """Monthly, each shop with its own size, drift and season."""
    random, shape = np.random.default_rng(shops), (shops, MONTHS)
    level = random.normal(6, 1, (shops, 1)) + random.normal(0.003, 0.02, shape).cumsum(1)
    season = np.tile(random.normal(0, 0.15, (shops, 12)), MONTHS // 12)
    units = np.exp(level + season + random.normal(0, 0.05, shape)).round()
    names = [f"shop {number}" for number in range(shops)]
    months = pd.date_range("2015-01-01", periods=MONTHS, freq="MS")
    index = pd.MultiIndex.from_product([names, months], names=["shop", "month"])
    return Frame({"units": units.ravel()}, index).reset_index()


def beams(rows: int) -> Frame:
    low, high = zip(*BEAM_BOUNDS.values(), strict=True)
    beam = Frame(np.random.default_rng(rows).uniform(low, high, (rows, 3)), columns=[*BEAM_BOUNDS])
    return beam.eval("mass = width * depth * span\nsag = span**3 / (width * depth**3)").round(3)


def write_exports(files: int, folder: Path) -> None:
    folder.mkdir()
    for seed in range(files):
        deliveries(ROWS_A_FILE, seed).to_csv(folder / f"{seed:03}.csv", index=False)
