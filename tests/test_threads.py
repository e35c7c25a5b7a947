import pytest
import torch
from threadpoolctl import ThreadpoolController

from rspn.threads import one_blas_thread


def test_only_numpys_threads_are_limited_and_they_come_back_after_an_error():
    blas = ThreadpoolController().select(prefix="libscipy_openblas")
    if not blas:
        pytest.skip("this NumPy has no OpenBLAS of its own")

    def threads():
        return {library["num_threads"] for library in blas.info()}, torch.get_num_threads()

    torch.set_num_threads(2)
    try:
        with blas.limit(limits=2):
            with pytest.raises(KeyError), one_blas_thread():
                within = threads()
                raise KeyError
            assert (within, threads()) == (({1}, 2), ({2}, 2))
    finally:
        torch.set_num_threads(1)
