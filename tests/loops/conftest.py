import pytest
import torch

from rspn.engine import fused


@pytest.fixture(autouse=True)
def in_float64(uncompiled):
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def traces(monkeypatch):
    made, trace_call = [], fused.trace_call
    monkeypatch.setattr(fused, "trace_call", lambda *a: made.append(1) or trace_call(*a))
    return made
