import os
import uuid

import pytest
import sqlalchemy as sql

from databots.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `databots` in the test's folder, check its status, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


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
