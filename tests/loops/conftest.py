import pytest
import torch


@pytest.fixture(autouse=True)
def in_float64(uncompiled):
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)
