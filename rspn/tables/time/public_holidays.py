"""A country's public holidays, from the holidays package."""

import functools

from rspn.errors import InputError
from rspn.tables.columns.dates import EPOCH, YEAR


def holidays_between(country: str, first: float, last: float) -> dict[int, str]:
    """Each holiday's day and name, in order. `country` is as in DE, Germany or DE-BY."""
    years = range(int(1899 + first / YEAR), int(1901 + last / YEAR) + 1)
    return {day: name for day, name in _holidays(country, years) if first <= day <= last}


@functools.lru_cache(8)
def _holidays(country: str, years: range) -> list[tuple[int, str]]:
    import holidays  # slow to load

    name, _, region = (part.strip() for part in country.partition("-"))
    name = name.upper() if len(name) <= 3 else name.title().replace(" ", "")
    try:
        regions = holidays.country_holidays(name).subdivisions
    except NotImplementedError:
        raise InputError(
            f"--holidays knows no country {country!r}. Give its ISO code, such as US or DE, or "
            "a region's, such as US-CA."
        ) from None
    if region and region.upper() not in regions:
        known = ", ".join(regions) or "none"
        raise InputError(f"--holidays knows no region {country!r}. Of {name} it has {known}.")
    found = holidays.country_holidays(name, region.upper() or None, years, language="en_US")
    return sorted(((date - EPOCH.date()).days, called) for date, called in found.items())
