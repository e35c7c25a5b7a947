import pytest


def slow(*values):
    """Parameters that only `make test-all` runs."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def slow_but(quick, values):
    """All the `values`, of which `make test` runs only the `quick`."""
    return [*quick, *slow(*(value for value in values if value not in quick))]
