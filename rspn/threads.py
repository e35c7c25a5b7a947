"""Keeping NumPy's and SciPy's threads out of PyTorch's way."""

import contextlib
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that goes back and forth between PyTorch and NumPy or SciPy, once they are imported.

    Their wheels bring their own OpenBLAS, whose idle threads spin on the cores that PyTorch needs.
    """
    with ThreadpoolController().select(prefix="libscipy_openblas").limit(limits=1):
        yield
