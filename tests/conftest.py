import gc
import os
import tempfile
import uuid

import pytest
import sqlalchemy as sql
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests leave the user's kernel cache alone; workers and subprocesses share this one.
_cache = tempfile.TemporaryDirectory(prefix="rspn-kernels-")
os.environ.setdefault("RSPN_CACHE", _cache.name)
torch.set_num_threads(1)


def pytest_collection_finish():
    """Or every full collection walks all the libraries and tests."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def uncompiled(monkeypatch):
    """Run generated kernels as plain Python, which is quicker than compiling on tiny shapes."""
    monkeypatch.setenv("RSPN_UNCOMPILED", "1")


@pytest.fixture
def postgresql():
    """The URL of an empty database on the server that `.ci/run` starts."""
    if "DATABOTS_TEST_POSTGRESQL" not in os.environ:
        pytest.skip("DATABOTS_TEST_POSTGRESQL names no server")
    server, name = sql.make_url(os.environ["DATABOTS_TEST_POSTGRESQL"]), f"t{uuid.uuid4().hex}"
    engine = sql.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sql.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield server.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'shop.db'}"
    return request.getfixturevalue("postgresql")


@pytest.fixture
def execute():
    """Run statements on a database, as its owner would."""

    def run(url, *statements):
        with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    return run


@pytest.fixture
def unoptimised(monkeypatch):
    """Compile without LLVM's optimisation passes, in a third of the time for a large kernel."""
    from llvmlite import binding

    options = binding.create_pipeline_tuning_options
    monkeypatch.setattr(binding, "create_pipeline_tuning_options", lambda **_: options(0))
