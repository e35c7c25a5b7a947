import numpy as np
import pandas as pd

PRICES = {"bolt": 2.5, "gear": 14.0, "pump": 120.0}


def orders(rows=400, seed=0):
    """An ID, dates, categories, blanks, a product and a sum."""
    random = np.random.default_rng(seed)
    part = random.choice(list(PRICES), rows)
    ordered = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D")
    table = pd.DataFrame({"order": 5000 + np.arange(rows), "ordered": ordered, "part": part})
    table["shipped"] = ordered + pd.to_timedelta(random.poisson(3, rows), "D")
    table["maker"] = table.part.map({"bolt": "Ash", "gear": "Birch", "pump": "Birch"})
    table["units"] = random.integers(5, 60, rows).astype(float)
    table["price"] = (table.part.map(PRICES) * random.lognormal(0, 0.1, rows)).round(2)
    table["net"] = (table.units * table.price).round(2)
    table["freight"] = np.where(
        random.random(rows) < 0.1, np.nan, random.gamma(9, 4, rows).round(2)
    )
    table["gross"] = table.net + table.freight.fillna(30)
    return table


def spoiled(table, **cells):
    """`cells` has a (row, value) for each column."""
    table = table.copy()
    for name, (row, value) in cells.items():
        if isinstance(value, str):
            table[name] = table[name].astype(object)
        table.loc[row, name] = value
    return table
