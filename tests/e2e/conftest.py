"""The fixtures of the end-to-end tests. harness.py says how to use a Server."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import Server  # noqa: E402
from postgres import Postgres  # noqa: E402


@pytest.fixture(scope="session")
def shared_postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture
def postgres(shared_postgres):
    """A running Postgres. Whoever stops it starts it again."""
    shared_postgres.release_databases()
    return shared_postgres


@pytest.fixture
def make_server(request, tmp_path_factory):
    """Makes a Server that is not yet started. It takes the arguments of Server but the first.

    With TASKLOOP_TEST_STORE=postgres, its store is a new PostgreSQL database.
    """
    with contextlib.ExitStack() as servers:
        def make(*flags, **options):
            server = Server(tmp_path_factory.mktemp("server"), *flags, **options)
            if os.environ.get("TASKLOOP_TEST_STORE") == "postgres":
                url = request.getfixturevalue("postgres").new_database()
                server.env.setdefault("TASKLOOP_STORE", url)
            return servers.enter_context(contextlib.closing(server))

        yield make


@pytest.fixture
def start_server(make_server):
    """As make_server, and starts it."""
    return lambda *flags, **options: make_server(*flags, **options).start()


@pytest.fixture
def server(start_server):
    """A running Server with the default settings."""
    return start_server()
